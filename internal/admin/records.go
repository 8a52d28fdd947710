package admin

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/hedgerow-dns/hedgerow/audit"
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
