// Package auth decides who may use the admin API: the holder of its token, or
// a browser that has traded the token for a session.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A token is long enough that guessing it is hopeless, so that failed attempts
// need no lock-out, which anyone could use to shut the administrator out.
const (
	minTokenLength = 16
	maxTokenFile   = 4096
)

// Token is the administrator's secret. The zero Token matches nothing.
type Token struct {
	// Digests have one length, so comparing them hides the token's length too.
	digest [sha256.Size]byte
}

// NewToken checks that text can serve as a bearer token.
func NewToken(text string) (Token, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Token{}, errors.New("the token must be one word of printable ASCII")
	}
	if len(text) < minTokenLength {
		return Token{}, fmt.Errorf("the token has %d characters and needs %d or more; `openssl rand -hex 16` makes one",
			len(text), minTokenLength)
	}
	return Token{digest: sha256.Sum256([]byte(text))}, nil
}

// Matches reports, in constant time, whether text is the token.
func (t Token) Matches(text string) bool {
	digest := sha256.Sum256([]byte(text))
	return subtle.ConstantTimeCompare(digest[:], t.digest[:]) == 1
}

// ReadToken reads the token that the file at path holds.
func ReadToken(path string) (Token, error) {
	file, err := os.Open(path)
	if err != nil {
		return Token{}, fmt.Errorf("admin token: %w", err)
	}
	defer file.Close()

	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxTokenFile+1))
	if err != nil {
		return Token{}, fmt.Errorf("admin token: %w", err)
	}
	if len(text) > maxTokenFile {
		return Token{}, fmt.Errorf("%s: a token file holds at most %d bytes", path, maxTokenFile)
	}
	token, err := NewToken(strings.TrimSpace(string(text)))
	if err != nil {
		return Token{}, fmt.Errorf("%s: %w", path, err)
	}
	return token, nil
}

// ErrCreateToken wraps the failure to generate a token file.
var ErrCreateToken = errors.New("cannot create the admin token")

// EnsureToken is ReadToken, after generating the file if there is none.
func EnsureToken(path string) (Token, error) {
	token, err := ReadToken(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	if err := generate(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return Token{}, fmt.Errorf("%w: %w", ErrCreateToken, err)
	}
	return ReadToken(path)
}

// generate links a finished file into place. Unlike a rename, a link fails if
// another process got there first, so both end up with the same token.
func generate(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".admin-token-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())

	_, err = fmt.Fprintln(file, rand.Text())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Link(file.Name(), path)
}
