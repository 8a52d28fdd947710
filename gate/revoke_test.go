package gate

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/hedgerow-dns/hedgerow/test/lab"
)

var revoked = lab.Record{Kind: "close", Action: "block", Reason: "revoked", Domain: "db.test"}

func TestRevocation(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"the rule is removed":       func(r *rig) { r.save(r.sources.Policy, "allow other.test\n") },
		"a CNAME target is blocked": func(r *rig) { r.save(r.sources.Policy, "block cdn.test\nallow db.test private\nallow other.test\n") },
		"private is removed":        func(r *rig) { r.save(r.sources.Policy, "allow db.test\nallow other.test\n") },
		"the rule expires": func(r *rig) {
			until := time.Now().Add(2 * time.Second).UTC().Format(time.RFC3339)
			r.save(r.sources.Policy, "allow db.test private until="+until+"\nallow other.test\n")
		},
		"the client gets another policy": func(r *rig) {
			r.save(r.sources.Clients, "127.0.0.1 user=u-2 policy="+lab.File(r.t, "strict", "allow other.test\n")+"\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "allow db.test private\nallow other.test\n")
			r.upstream.Set("db.test CNAME cdn.test", "cdn.test A 10.0.0.5")
			r.lease("10.0.0.5", "db.test", "cdn.test")
			r.lease(shared, "other.test")
			r.web("10.0.0.5:80", nil)
			r.tcp("10.0.0.5:22", nil)
			r.tcp(shared+":22", nil)
			web, leased, bystander := r.dial("10.0.0.5:80"), r.dial("10.0.0.5:22"), r.dial(shared+":22")
			web.send(get("db.test")).wantReply(200, "")
			leased.wantEcho()
			bystander.wantEcho()

			change(r)

			web.wantEnd(syscall.ECONNRESET)
			leased.wantEnd(syscall.ECONNRESET)
			bystander.wantEcho()
			lab.Eventually(t, "two records", func() bool { return len(r.log.Find(revoked)) == 2 })
			if got := r.log.Wait(revoked).Labels["user"]; got != "u-1" {
				t.Errorf("the close is put down to %q, not to whoever opened the connection", got)
			}
		})
	}
}

func TestConnectionLastsWhileOneOfItsNamesIsAllowed(t *testing.T) {
	r := newRig(t, "allow db.test\nallow other.test\n")
	r.lease(shared, "db.test")
	r.lease(shared, "other.test")
	r.tcp(shared+":22", nil)
	r.web(shared+":8080", nil)
	nameless, named := r.dial(shared+":22"), r.dial(shared+":8080")
	nameless.wantEcho()
	named.send(get("db.test")).wantReply(200, "")

	r.save(r.sources.Policy, "allow other.test\n")
	named.wantEnd(syscall.ECONNRESET)
	nameless.wantEcho()
}

func TestReloadDuringTheDial(t *testing.T) {
	r := newRig(t, usualRules)
	got := r.sink(shared+":80", "")
	r.dialer = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		r.save(r.sources.Policy, "default block\n")
		return r.dialPlace(ctx, to)
	}
	r.dial(shared + ":80").send(get("ok.test"))
	if text := got.next(t); text != "" {
		t.Errorf("the destination got %q", text)
	}
	r.log.Wait(lab.Record{Action: "block", Domain: "ok.test"})
}

func TestStopDeliversLastWordsAndRecordsEveryClose(t *testing.T) {
	r := newRig(t, usualRules)
	r.lease(shared, "ok.test")
	got := r.sink(shared+":25", "hi")
	r.tcp(shared+":22", nil)
	leaving, staying := r.dial(shared+":25"), r.dial(shared+":22")
	leaving.wantBytes("hi")
	staying.wantEcho()

	_ = leaving.send("goodbye").Close()
	r.stop()

	if text := got.next(t); text != "goodbye" {
		t.Errorf("the destination got %q", text)
	}
	staying.wantEnd(syscall.ECONNRESET)
	if closes := r.log.Find(lab.Record{Kind: "close"}); len(closes) != 2 {
		t.Errorf("got %v, want two records", closes)
	}
}
