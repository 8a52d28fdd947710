package store_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
)

func ExampleOpen() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	clients := filepath.Join(dir, "clients")
	_ = os.WriteFile(clients, []byte("10.0.4.0/24 team=research policy=research.policy\n"), 0o600)
	_ = os.WriteFile(filepath.Join(dir, "research.policy"), []byte("allow papers.example\n"), 0o600)

	policies, err := store.Open(store.Sources{Clients: clients})
	if err != nil {
		fmt.Println(err)
		return
	}
	// A server would now start policies.Watch, to follow the files.
	client := policies.Current().Client(netip.MustParseAddr("10.0.4.9"))
	name, _ := policy.ParseName("papers.example")
	fmt.Println(client.Labels, client.Policy.Decide(name, time.Now()).Action)
	// Output: [team=research] allow
}
