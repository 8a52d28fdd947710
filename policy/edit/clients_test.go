package edit

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/internal/policytest"
	"github.com/hedgerow-dns/hedgerow/policy/store"
)

func client(prefix, key, value string) policy.ClientEntry {
	return policy.ClientEntry{Prefix: netip.MustParsePrefix(prefix), Labels: policy.Labels{{Key: key, Value: value}}}
}

func putClient(path string, entry policy.ClientEntry) (created bool, err error) {
	e := ClientEdit{Entry: entry}
	Clients(path, []*ClientEdit{&e}, nil)
	return !e.Old.Prefix.IsValid(), e.Err
}

func deleteClient(path string, prefix netip.Prefix) error {
	e := ClientEdit{Entry: policy.ClientEntry{Prefix: prefix}, Delete: true}
	Clients(path, []*ClientEdit{&e}, nil)
	return e.Err
}

func TestPutAndDeleteClient(t *testing.T) {
	const before = "# pool\r\n10.0.0.1  chat=\"a # b\"    # first\r\n10.0.0.2\tchat=\"#\"\r\n10.0.0.3   user=c"
	path := policytest.File(t, policytest.UTF16(before, false))
	for _, c := range []struct {
		entry   policy.ClientEntry
		created bool
	}{
		{client("10.0.0.1/32", "user", "Ann Lee"), false},
		{client("10.0.0.2/32", "user", "b"), false},
		{client("10.0.0.3/32", "user", "c"), false},
		{client("10.0.0.0/24", "user", `x" policy="open`), true},
	} {
		if created, err := putClient(path, c.entry); err != nil || created != c.created {
			t.Errorf("%s: created %v, %v", c.entry, created, err)
		}
	}
	const kept = "# pool\r\n10.0.0.1 user=\"Ann Lee\"   # first\r\n10.0.0.2 user=b\r\n10.0.0.3   user=c"
	if got := content(t, path); got != policytest.UTF16(kept+"\r\n"+`10.0.0.0/24 user="x\" policy=\"open"`, false) {
		t.Errorf("got %q", strings.ReplaceAll(got, "\x00", ""))
	}
	pool := netip.MustParsePrefix("10.0.0.0/24")
	policytest.Must(t, deleteClient(path, pool))
	if err := deleteClient(path, pool); !errors.Is(err, ErrNoClient) || content(t, path) != policytest.UTF16(kept, false) {
		t.Errorf("%v, leaving %q", err, content(t, path))
	}
}

func TestInvalidClientsAreRefused(t *testing.T) {
	path, elsewhere := policytest.File(t, ""), policytest.File(t, "allow a.test")
	one := netip.MustParsePrefix("10.0.0.1/32")
	for _, entry := range []policy.ClientEntry{
		{},
		client("10.0.0.1/24", "user", "a"),
		client("10.0.0.1/32", "user", "a\n10.0.0.2 user=b"),
		client("10.0.0.1/32", "POLICY", "open"),
		client("10.0.0.1/32", "a policy", "open"),
		client("10.0.0.1/32", "user", strings.Repeat("x", policy.MaxLineLength)),
		{Prefix: one, Policy: "absent"},
		{Prefix: one, Policy: elsewhere},
	} {
		if _, err := putClient(path, entry); !errors.Is(err, ErrInvalidClient) || content(t, path) != "" {
			t.Errorf("%.60q: %v", entry, err)
		}
	}
}

func TestDeletingTheLastClientTakesEffect(t *testing.T) {
	path := policytest.File(t, "10.0.0.1 user=a\n")
	store, err := store.Open(store.Sources{Clients: path})
	policytest.Must(t, err)
	policytest.Must(t, errors.Join(deleteClient(path, netip.MustParsePrefix("10.0.0.1/32")), store.Reload()))
	if labels := store.Current().Client(netip.MustParseAddr("10.0.0.1")).Labels; labels != nil {
		t.Errorf("still %v", labels)
	}
}

func TestAFileThatIsNoPolicyIsNotQuoted(t *testing.T) {
	path := policytest.File(t, "# none\n")
	policytest.Must(t, os.WriteFile(filepath.Join(filepath.Dir(path), "token"), []byte("sesame\n"), 0o600))
	_, err := putClient(path, policy.ClientEntry{Prefix: netip.MustParsePrefix("10.0.0.1/32"), Policy: "token"})
	if !errors.Is(err, ErrInvalidClient) || strings.Contains(err.Error(), "sesame") {
		t.Errorf("got %v", err)
	}
}

func TestEditsOfOneClientInOneSaveApplyInOrder(t *testing.T) {
	const before = "10.0.0.1 user=a  # first\n10.0.0.2 user=b"
	one, two, three := "10.0.0.1/32", "10.0.0.2/32", "10.0.0.3/32"
	edits := []*ClientEdit{
		{Entry: client(one, "user", "x")}, {Entry: client(one, "user", "a")},
		{Entry: client(three, "user", "c")}, {Entry: client(three, "user", "d")},
		{Entry: client(two, "user", "b"), Delete: true}, {Entry: client(two, "user", "b"), Delete: true},
		{Entry: client(two, "a key", "b")},
	}
	path, errAbandoned := policytest.File(t, before), errors.New("abandoned")
	check := func(text string, want ...error) {
		t.Helper()
		for i, e := range edits {
			if !errors.Is(e.Err, want[i]) {
				t.Errorf("edit %d: %v, want %v", i, e.Err, want[i])
			}
		}
		if got := content(t, path); got != text {
			t.Errorf("got %q", got)
		}
	}
	Clients(path, edits, func(func() error) error { return errAbandoned })
	check(before, append(slices.Repeat([]error{errAbandoned}, 6), ErrInvalidClient)...)
	Clients(path, edits, nil)
	check("10.0.0.1 user=a  # first\n10.0.0.3 user=d", nil, nil, nil, nil, nil, ErrNoClient, ErrInvalidClient)
}

func TestTheLockIsHeldUntilCommitReturns(t *testing.T) {
	path := policytest.File(t, "# none\n")
	e := ClientEdit{Entry: client("10.0.0.1/32", "user", "a")}
	Clients(path, []*ClientEdit{&e}, func(rename func() error) error {
		policytest.Must(t, rename())
		if _, err := lock(path); !errors.Is(err, errContended) {
			t.Errorf("locking the new file: %v", err)
		}
		return nil
	})
	policytest.Must(t, e.Err)
}
