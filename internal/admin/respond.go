package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/hedgerow-dns/hedgerow/policy/edit"
)

// A statusError is an error with an HTTP status. Its JSON is the response body.
type statusError struct {
	status   int
	Message  string    `json:"error"`
	Problems []problem `json:"errors,omitempty"`
}

// A problem is what is wrong with one field of a request's body.
type problem = edit.DraftError

func (e *statusError) Error() string { return e.Message }

var errUnauthorized = httpError(http.StatusUnauthorized, "this needs the admin token: Authorization: Bearer TOKEN")

// httpError returns an error that is answered with the given status.
func httpError(status int, format string, args ...any) error {
	return &statusError{status: status, Message: fmt.Sprintf(format, args...)}
}

// badParameter refuses a query or path parameter.
func badParameter(name string, err error) error {
	return httpError(http.StatusBadRequest, "%s: %v", name, err)
}

// invalid refuses a body for its problems. It is nil if there are none.
func invalid(problems ...problem) error {
	if len(problems) == 0 {
		return nil
	}
	return &statusError{status: http.StatusUnprocessableEntity, Message: problems[0].Error(), Problems: problems[:min(len(problems), maxProblems)]}
}

func writeError(w http.ResponseWriter, err error) {
	answer := &statusError{status: http.StatusInternalServerError, Message: err.Error()}
	if own, ok := errors.AsType[*statusError](err); ok {
		answer = own
	} else if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		answer.status, answer.Message = http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over %d bytes", tooLarge.Limit)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		answer.status, answer.Message = http.StatusRequestTimeout, "the body took too long to arrive"
	} else if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		answer.status, answer.Message = http.StatusServiceUnavailable, "the answer was not ready in time; try again"
	}
	if answer.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = writeJSON(w, answer.status, answer)
}

// writeJSON returns only errors that come before anything is sent. After that
// a failure means that the client has gone, and there is nobody to tell.
func writeJSON(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n'))
	return nil
}

// list makes a nil slice encode as [] and not as null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
