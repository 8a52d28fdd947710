package render

import (
	"github.com/hedgerow-dns/hedgerow/internal/insight"
	"github.com/hedgerow-dns/hedgerow/internal/terminal"
	"github.com/hedgerow-dns/hedgerow/policy"
)

// Diff writes the hosts whose verdict would change.
func (d *Document) Diff(diff insight.Diff) error {
	for _, to := range []policy.Action{policy.Block, policy.Allow} {
		var rows [][]terminal.Cell
		for _, c := range diff.Changes {
			if c.To == to {
				rows = append(rows, []terminal.Cell{
					{Text: c.Host, Style: outcomeCell(to.String()).Style},
					numberCell(c.Count),
					terminal.Text(decidedBy(c.Reason, c.Rule, c.Pattern)),
					dim(localTime(c.Last)),
					terminal.Text(c.WhoText()),
				})
			}
		}
		d.table("Would now be "+to.String()+"ed: "+Counted(len(rows), "host"), []string{"Host", "Requests", "By", "Last", "Who"}, rows)
	}
	if diff.Changed == 0 {
		d.sentence("No verdict would change in %s.", Counted(diff.Requests, "logged request"))
	} else {
		d.sentence("%s of %s would change.", number(diff.Changed), Counted(diff.Requests, "logged request"))
	}
	if diff.Truncated {
		d.sentence("%s.", truncationNote())
	}
	return d.err
}

func truncationNote() string {
	return "With over " + number(insight.MaxHosts) + " different names, the rarest are left out and counts for each may be low. " +
		"Narrow the log with --since, --client or --label"
}
