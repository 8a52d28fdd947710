package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/enforce"
)

// dockerTimeout bounds each request to a daemon that hangs.
const dockerTimeout = 10 * time.Second

// The parts of the Docker Engine API's objects that matter here.
type (
	network struct {
		ID, Name, Driver string
		Internal         bool
		Options          map[string]string
	}
	container struct {
		Name            string
		HostConfig      struct{ DNS []string }
		NetworkSettings struct {
			Networks map[string]struct{ NetworkID string }
		}
	}
)

// checkContainers looks for Docker containers that are behind an enforced bridge and
// can still bypass it.
func checkContainers(ctx context.Context, host string, enforced enforce.Interfaces) []Check {
	socket, local := strings.CutPrefix(cmp.Or(host, "unix:///var/run/docker.sock"), "unix://")
	if !local {
		return []Check{newCheck(Warn, "containers were not checked: DOCKER_HOST is not a Unix socket")}
	}
	networks, running, err := listDocker(ctx, socket)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return []Check{newCheck(Warn, "containers were not checked: %v", err)}
	}
	var checks []Check
	for _, c := range running {
		checks = append(checks, c.check(networks, enforced)...)
	}
	return checks
}

func (c container) check(networks map[string]network, enforced enforce.Interfaces) []Check {
	name := strings.TrimPrefix(c.Name, "/")
	var checks []Check
	var behind, embedded bool
	for _, key := range slices.Sorted(maps.Keys(c.NetworkSettings.Networks)) {
		n := networks[c.NetworkSettings.Networks[key].NetworkID]
		embedded = embedded || n.Name != "bridge" // only the default network has no embedded resolver
		if n.Driver == "bridge" && enforced.Match(n.bridge()) {
			behind = true
		} else if !n.Internal {
			checks = append(checks, newCheck(Fail, "container %s is also on the network %s, which is not enforced", name, key).
				withFix("docker network disconnect %s %s", key, name))
		}
	}
	if !behind {
		return nil
	}
	// Servers given for the container are asked from inside it. Those taken from
	// the host's resolv.conf may be asked from the host, depending on their
	// addresses and Docker's version, so they are never safe to rely on.
	if embedded && len(c.HostConfig.DNS) == 0 {
		checks = append(checks, newCheck(Fail, "container %s has no DNS server of its own, so Docker's embedded resolver can go round the bridge", name).
			withFix("Recreate it with --dns (in Compose, dns:) set to the bridge's address."))
	}
	if len(checks) == 0 {
		checks = append(checks, newCheck(OK, "container %s is behind Hedgerow", name))
	}
	return checks
}

// bridge is the interface that Docker makes for a bridge network.
func (n network) bridge() string {
	return cmp.Or(n.Options["com.docker.network.bridge.name"], fmt.Sprintf("br-%.12s", n.ID))
}

func listDocker(ctx context.Context, socket string) (map[string]network, []container, error) {
	client := &http.Client{Timeout: dockerTimeout, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
	defer client.CloseIdleConnections()

	var networks []network
	var summaries []struct{ ID string }
	if err := cmp.Or(get(ctx, client, "/containers/json", &summaries), get(ctx, client, "/networks", &networks)); err != nil {
		return nil, nil, err
	}
	var running []container
	for _, summary := range summaries {
		var c container
		if err := get(ctx, client, "/containers/"+summary.ID+"/json", &c); err != nil {
			return nil, nil, err
		}
		running = append(running, c)
	}
	byID := map[string]network{}
	for _, n := range networks {
		byID[n.ID] = n
	}
	return byID, running, nil
}

// get leaves result empty for an object that was removed since it was listed.
func get(ctx context.Context, client *http.Client, path string, result any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://docker"+path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return json.NewDecoder(response.Body).Decode(result)
	case http.StatusNotFound:
		return nil
	}
	return fmt.Errorf("%s: Docker answered %s", path, response.Status)
}
