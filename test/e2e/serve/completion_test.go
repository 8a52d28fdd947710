package serve

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

// Each real shell, on a terminal, completes a command, a flag and a file name.
func TestTabCompletion(t *testing.T) {
	t.Parallel()
	for shell, setUp := range map[string]string{
		"bash --norc":      "source <(hedgerow completion bash)",
		"zsh -f":           "autoload compinit; compinit -u -D; source <(hedgerow completion zsh)",
		"fish --no-config": "hedgerow completion fish | source",
	} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			need.Program(t, strings.Fields(shell)[0])
			need.Program(t, "tmux")
			host := lab.Local(t)
			host.Sh("touch unique.policy")
			tmux := func(args ...string) string {
				cmd := host.Command("tmux", append([]string{"-f", "/dev/null", "-S", host.Home() + "/../socket"}, args...)...)
				cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(lab.Binary(t))+":"+os.Getenv("PATH"))
				return lab.Must(t, cmd)
			}
			typeAndSee := func(text, key, want string) {
				tmux("send-keys", "-l", "--", text)
				tmux("send-keys", key)
				lab.Eventually(t, want, func() bool { return strings.Contains(tmux("capture-pane", "-p"), want) })
			}
			// Given several words, tmux does not go through the login shell, which may refuse.
			tmux(append([]string{"new-session", "-d", "-x", "200"}, strings.Fields(shell)...)...)
			defer tmux("kill-server")
			typeAndSee(setUp+"; echo set'up'", "Enter", "setup")
			typeAndSee("hedgerow ser", "Tab", "hedgerow serve")
			typeAndSee("--pol", "Tab", "hedgerow serve --policy")
			typeAndSee("uni", "Tab", "hedgerow serve --policy unique.policy")
		})
	}
}
