package admin

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// fields says where the value of each member of a JSON object goes.
type fields map[string]any

// readBody decodes the request's body, which must be one JSON object.
func readBody(r *http.Request, into fields) ([]problem, error) {
	body, err := io.ReadAll(transform.NewReader(r.Body, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(body, &members); err != nil || members == nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, httpError(http.StatusBadRequest, "the body is not JSON: byte %d: %v", syntax.Offset, syntax)
		}
		return nil, httpError(http.StatusBadRequest, "the body must be a JSON object")
	}
	return into.decode(members), nil
}

// decode reports every member that is unknown or of the wrong type. Decoding
// into a struct would stop at the first, and take "Action" for "action".
func (f fields) decode(members map[string]json.RawMessage) []problem {
	var problems []problem
	for name, value := range members {
		if len(problems) == maxProblems {
			break
		}
		if target, ok := f[name]; !ok {
			known := strings.Join(slices.Sorted(maps.Keys(f)), ", ")
			problems = append(problems, problem{Field: name, Message: "Unknown field; the fields are " + known})
		} else if json.Unmarshal(value, target) != nil {
			problems = append(problems, problem{Field: name, Message: "Must be " + typeName(target)})
		}
	}
	slices.SortFunc(problems, func(a, b problem) int { return strings.Compare(a.Field, b.Field) })
	return problems
}

func typeName(target any) string {
	switch target.(type) {
	case *bool:
		return "true or false"
	case *map[string]string:
		return "an object whose values are strings"
	default:
		return "a string"
	}
}

// parseLabels checks the "labels" member of a body, and orders it by key.
func parseLabels(members map[string]string) (labels policy.Labels, problems []problem) {
	for _, key := range slices.Sorted(maps.Keys(members)) {
		label := policy.Label{Key: key, Value: members[key]}
		if err := label.Validate(); err != nil {
			problems = append(problems, problem{Field: "labels", Message: err.Error()})
		}
		labels = append(labels, label)
	}
	return labels, problems
}
