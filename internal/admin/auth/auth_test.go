package auth

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const secret = "correct-horse-battery"

func TestReadToken(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(secret + "\r\n")
	for name, c := range map[string]struct{ file, wantErr string }{
		"no newline":      {file: secret},
		"CRLF and spaces": {file: " " + secret + " \r\n\r\n"},
		"byte order mark": {file: "\ufeff" + secret + "\n"},
		"UTF-16":          {file: utf16},
		"empty":           {"\n", "needs 16 or more"},
		"short":           {"hunter2\n", "needs 16 or more"},
		"two lines":       {secret + "\n" + secret, "one word"},
		"huge":            {strings.Repeat("a", 5000), "at most 4096 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "token")
			if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
				t.Fatal(err)
			}
			token, err := ReadToken(path)
			if c.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), c.wantErr) {
					t.Fatalf("error = %v, want %q", err, c.wantErr)
				}
				return
			}
			if err != nil || !token.Matches(secret) {
				t.Fatalf("the token was misread; error = %v", err)
			}
		})
	}
}

func TestProcessesThatStartTogetherShareOnePrivateToken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "admin-token")
	tokens := make([]Token, 8)
	var group sync.WaitGroup
	for i := range tokens {
		group.Go(func() {
			var err error
			if tokens[i], err = EnsureToken(path); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()

	text, _ := os.ReadFile(path)
	for i, token := range tokens {
		if !token.Matches(strings.TrimSpace(string(text))) {
			t.Errorf("caller %d holds another token than the file", i)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("stat = %v, %v; want mode 0600", info, err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func authenticator(t *testing.T, secure bool) *Authenticator {
	t.Helper()
	token, err := NewToken(secret)
	if err != nil {
		t.Fatal(err)
	}
	return New(token, secure)
}

func request(cookie *http.Cookie, key string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "http://localhost:8053/", nil)
	if cookie != nil {
		r.AddCookie(cookie)
	}
	r.Header.Set(KeyHeader, key)
	return r
}

func signIn(t *testing.T, a *Authenticator) (*http.Cookie, string) {
	t.Helper()
	w := httptest.NewRecorder()
	key, ok := a.SignIn(w, request(nil, ""), secret)
	if !ok {
		t.Fatal("the token was refused")
	}
	return w.Result().Cookies()[0], key
}

func TestBearer(t *testing.T) {
	a := authenticator(t, false)
	for header, want := range map[string]bool{
		"Bearer " + secret:       true,
		"bearer  " + secret:      true,
		"Bearer " + secret + "x": false,
		"Bearer " + secret[:20]:  false,
		"Basic " + secret:        false,
		"Bearer":                 false,
		secret:                   false,
		"":                       false,
	} {
		r := request(nil, "")
		r.Header.Set("Authorization", header)
		if got := a.Admits(r); got != want {
			t.Errorf("Admits(%q) = %v", header, got)
		}
	}
	if (Token{}).Matches("") {
		t.Error("the zero token matches the empty string")
	}
}

func TestASessionNeedsBothItsHalves(t *testing.T) {
	a := authenticator(t, true)
	cookie, key := signIn(t, a)
	_, otherKey := signIn(t, a)

	if !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteStrictMode || strings.Contains(cookie.Value, secret) {
		t.Errorf("cookie = %v", cookie)
	}
	if !a.Admits(request(cookie, key)) {
		t.Error("refused a whole session")
	}
	if a.Admits(request(cookie, "")) || a.Admits(request(nil, key)) || a.Admits(request(cookie, otherKey)) {
		t.Error("admitted half a session")
	}
}

func TestASessionEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := authenticator(t, false)
		left, idle := request(signIn(t, a)), request(signIn(t, a))

		a.SignOut(httptest.NewRecorder(), left)
		time.Sleep(sessionLifetime - time.Second)
		if a.Admits(left) || !a.Admits(idle) {
			t.Error("signing out must end that session and no other")
		}
		time.Sleep(time.Second)
		if a.Admits(idle) {
			t.Error("the session outlived its lifetime")
		}
	})
}
