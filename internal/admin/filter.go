package admin

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/internal/admin/auth"
)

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
