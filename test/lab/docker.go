package lab

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

// Docker is a daemon of the test's own. Its bridges, firewall rules and
// embedded resolver are all inside a [Host], and it starts with no images.
type Docker struct {
	// Socket is its address, as DOCKER_HOST takes it.
	Socket string

	host *Host
}

// daemonScript hides the machine's own Docker and containerd, which live in
// /run. It keeps resolv.conf, which may be a link into /run.
const daemonScript = `set -e
conf=$(readlink -f /etc/resolv.conf) && text=$(cat "$conf")
mount -n -t tmpfs none /run
[ -e "$conf" ] || { mkdir -p "${conf%/*}"; echo "$text" > "$conf"; }
echo '{}' > "$0/daemon.json"
exec dockerd --config-file "$0/daemon.json" --data-root "$0/data" --host "unix://$0/socket" --storage-driver vfs "$@"`

// Docker starts a daemon on the host, with any further dockerd arguments.
func (h *Host) Docker(args ...string) *Docker {
	h.t.Helper()
	h.wantNamespace()
	for _, program := range []string{"docker", "dockerd", "iptables"} {
		need.Program(h.t, program)
	}
	dir := Dir(h.t)
	d := &Docker{Socket: "unix://" + filepath.Join(dir, "socket"), host: h}
	// In a PID namespace, no container can outlive the daemon.
	cmd := h.Command("unshare", append([]string{"--pid", "--kill-child", "--mount-proc", "sh", "-c", daemonScript, dir}, args...)...)
	cmd.Cancel, cmd.WaitDelay = nil, 0 // it must outlast the test's context, to remove its containers
	daemon := Start(h.t, cmd)
	ready := func() bool { return d.Command("version").Run() == nil }
	for end := Deadline(); !ready(); time.Sleep(10 * pollInterval) {
		if daemon.Exited() || time.Now().After(end) {
			need.Missing(h.t, "a Docker daemon that starts in a namespace:\n%s", daemon.Output())
		}
	}
	h.t.Cleanup(d.removeContainers)
	return d
}

// removeContainers frees their cgroups, which no namespace takes with it.
func (d *Docker) removeContainers() {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", "docker ps -aq | xargs -r docker rm -f")
	cmd.Env = d.Command("ps").Env
	if out, err := cmd.CombinedOutput(); err != nil {
		d.host.t.Logf("removing containers: %v\n%s", err, out)
	}
}

// Command prepares a docker command against this daemon.
func (d *Docker) Command(args ...string) *exec.Cmd {
	return d.Client(d.host.Command("docker", args...))
}

// Client points another client, such as docker-compose, at this daemon.
func (d *Docker) Client(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+d.Socket)
	return cmd
}

// Must runs a docker command that has to succeed, and returns its trimmed output.
func (d *Docker) Must(args ...string) string {
	d.host.t.Helper()
	return strings.TrimSpace(Must(d.host.t, d.Command(args...)))
}

// Import makes a stand-in image from this machine's files, since tests pull
// none. It holds BusyBox and, in /usr/bin, each program with its libraries.
func (d *Docker) Import(tag string, programs ...string) {
	t := d.host.t
	t.Helper()
	const script = `tag=$0 && cd "$(mktemp -d -p .)" && chmod 755 .
		mkdir -p bin etc usr/bin && mkdir -m 1777 tmp
		printf 'root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n' > etc/passwd
		cp "$@" usr/bin
		for library in $(ldd "$@" 2>/dev/null | grep '^\s' | grep -o '/[^ ]*' | sort -u); do cp --parents -L "$library" .; done
		for applet in $(usr/bin/busybox --list); do ln -s /usr/bin/busybox "bin/$applet"; done
		tar c . | docker import --change 'ENV PATH=/usr/local/bin:/usr/bin:/bin' - "$tag"`
	args := []string{"-ec", script, tag, need.Program(t, "busybox")}
	for _, program := range programs {
		args = append(args, need.Program(t, program))
	}
	Must(t, d.Client(d.host.Command("sh", args...)))
}
