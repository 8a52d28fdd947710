package admin

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/internal/admin/auth"
	"github.com/hedgerow-dns/hedgerow/policy"
)

func (a *api) getRecords(w http.ResponseWriter, r *http.Request) error {
	reader, from, err := a.reader(r)
	if err != nil {
		return err
	}
	size := defaultPageSize
	if text := r.URL.Query().Get("limit"); text != "" {
		if size, err = strconv.Atoi(text); err != nil || size < 1 || size > maxPageSize {
			return httpError(http.StatusBadRequest, "limit: must be from 1 to %d", maxPageSize)
		}
	}

	ctx, cancel := context.WithTimeout(r.Context(), budget(from))
	defer cancel()
	page, err := reader.Page(ctx, from, size)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, struct {
		Records []audit.Record `json:"records"`
		Next    string         `json:"next,omitempty"`
		Head    string         `json:"head"`
	}{list(page.Records), page.Next.String(), page.Head.String()})
}

func (a *api) exportRecords(w http.ResponseWriter, r *http.Request) error {
	reader, from, err := a.reader(r)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="hedgerow-audit.csv"`)

	out := deadlineWriter{w}
	// Without a byte order mark, Excel reads the file in the system's code page.
	if _, err = io.WriteString(out, "\ufeff"); err == nil {
		rows := audit.NewCSVWriter(out)
		if _, err = reader.Scan(r.Context(), from, rows.Write); err == nil {
			err = rows.Flush()
		}
	}
	if err != nil {
		// Breaking the connection is what tells the client that its file is not whole.
		panic(http.ErrAbortHandler)
	}
	return nil
}

// postRecord records a request that a connector made outside any sandbox. The
// policy has no say in those, so it is always an allow.
func (a *api) postRecord(w http.ResponseWriter, r *http.Request) error {
	var domain string
	var members map[string]string
	problems, err := readBody(r, fields{"domain": &domain, "labels": &members})
	if err != nil {
		return err
	}
	labels, badLabels := parseLabels(members)
	name, err := policy.ParseName(domain)
	if err != nil {
		problems = append(problems, problem{Field: "domain", Message: err.Error()})
	}
	if err := invalid(append(problems, badLabels...)...); err != nil {
		return err
	}

	record := audit.Record{Kind: audit.KindExternal, Domain: name, Labels: labels, Verdict: policy.Verdict{Action: policy.Allow}}
	if err := a.Audit.Write(&record); err != nil {
		return httpError(http.StatusServiceUnavailable, "the audit log cannot be written: %v", err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// reader returns a reader of the records that the query picks, and the place
// to start from. An unknown parameter is refused, and so is a second value that
// would replace the first: ignoring a filter passes off other records as its answer.
func (a *api) reader(r *http.Request) (reader audit.Reader, from audit.Cursor, err error) {
	reader.Path = a.AuditPath
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return reader, from, badParameter("the query", err)
	}
	now := time.Now()
	for name, values := range query {
		if len(values) > 1 && name != "kind" && name != "label" {
			return reader, from, httpError(http.StatusBadRequest, "%s: may be given only once", name)
		}
		for _, value := range values {
			switch name {
			case "cursor", "limit", auth.KeyParameter:
			case "user", "chat":
				if value != "" {
					err = reader.Filter.Set("label", name+"="+value, now)
				}
			default:
				err = reader.Filter.Set(name, value, now)
			}
			if err != nil {
				return reader, from, badParameter(name, err)
			}
		}
	}
	// A browser that reconnects to a stream repeats its URL, and adds the header.
	if from, err = audit.ParseCursor(cmp.Or(r.Header.Get("Last-Event-ID"), query.Get("cursor"))); err != nil {
		return reader, from, badParameter("cursor", err)
	}
	return reader, from, nil
}

// budget is how long one call may read the log.
func budget(from audit.Cursor) time.Duration {
	if from.IsZero() {
		return firstBudget
	}
	return laterBudget
}
