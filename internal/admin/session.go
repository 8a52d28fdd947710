package admin

import (
	"cmp"
	"net/http"
)

func (a *api) signIn(w http.ResponseWriter, r *http.Request) error {
	var token string
	problems, err := readBody(r, fields{"token": &token})
	if err := cmp.Or(err, invalid(problems...)); err != nil {
		return err
	}
	key, ok := a.Auth.SignIn(w, r, token)
	if !ok {
		return httpError(http.StatusUnauthorized, "that is not the admin token")
	}
	return writeJSON(w, http.StatusOK, map[string]string{"key": key})
}

func (a *api) signOut(w http.ResponseWriter, r *http.Request) error {
	a.Auth.SignOut(w, r)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// getStatus tells the console which of its parts can work.
func (a *api) getStatus(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, struct {
		PolicyFile string `json:"policy_file,omitempty"`
		Audit      bool   `json:"audit"`
		Observe    bool   `json:"observe"`
	}{a.Policies.Sources().Policy, a.AuditPath != "-", a.Observe})
}
