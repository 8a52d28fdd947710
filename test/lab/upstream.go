package lab

import (
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"
)

const (
	upstreamSOA = ". 60 SOA ns.test. admin.test. 1 60 60 60 60"
	maxChain    = 16 // a scripted CNAME loop must end
)

// Upstream is a scripted recursive resolver, on UDP and TCP. It follows its own
// CNAMEs, and answers NXDOMAIN for names that it has no records of.
type Upstream struct {
	// Addr is IP:PORT, as --upstream takes it.
	Addr string

	host    *Host
	queries journal[string]

	mu      sync.Mutex
	records []dns.RR
	tamper  func(reply *dns.Msg) *dns.Msg
}

// Upstream starts an upstream with the given records. Port 0 picks a port.
func (h *Host) Upstream(address string, records ...string) *Upstream {
	h.t.Helper()
	tcp, udp := h.listenBoth(address)
	u := &Upstream{Addr: tcp.Addr().String(), host: h}
	u.Set(records...)
	for _, server := range []*dns.Server{{Listener: tcp}, {PacketConn: udp}} {
		server.Handler = dns.HandlerFunc(u.serve)
		go server.ActivateAndServe() //nolint:errcheck // It ends when the test closes its socket.
	}
	return u
}

// listenBoth tries again when a port picked for TCP is taken for UDP.
func (h *Host) listenBoth(address string) (tcp net.Listener, udp net.PacketConn) {
	h.t.Helper()
	Eventually(h.t, "a free port at "+address, func() bool {
		tcp = h.Listen(address)
		err := h.Do(func() (err error) {
			udp, err = net.ListenPacket("udp", tcp.Addr().String())
			return err
		})
		if err != nil {
			tcp.Close()
		}
		return err == nil
	})
	h.t.Cleanup(func() { udp.Close() })
	return tcp, udp
}

// Set takes records in zone file form, such as "a.test A 203.0.113.10" or
// "*.b.test 5 CNAME a.test". They replace earlier ones of the same name and type.
func (u *Upstream) Set(lines ...string) {
	u.host.t.Helper()
	var added []dns.RR
	for _, line := range lines {
		record, err := dns.NewRR(line)
		check(u.host.t, err)
		added = append(added, record)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.records = append(slices.DeleteFunc(u.records, func(old dns.RR) bool {
		return slices.ContainsFunc(added, func(r dns.RR) bool {
			return r.Header().Name == old.Header().Name && r.Header().Rrtype == old.Header().Rrtype
		})
	}), added...)
}

// Tamper passes each reply through f, which may delay it, change it, or return
// nil to drop it. A nil f restores honest answers.
func (u *Upstream) Tamper(f func(reply *dns.Msg) *dns.Msg) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.tamper = f
}

// Queries lists the questions received so far, each like "a.test AAAA".
func (u *Upstream) Queries() []string { return u.queries.all() }

// Asked reports whether any question contained text.
func (u *Upstream) Asked(text string) bool {
	return slices.ContainsFunc(u.Queries(), func(q string) bool { return strings.Contains(q, text) })
}

func (u *Upstream) serve(w dns.ResponseWriter, query *dns.Msg) {
	if len(query.Question) != 1 {
		return
	}
	q := query.Question[0]
	u.queries.add(strings.ToLower(strings.TrimSuffix(q.Name, ".")) + " " + dns.Type(q.Qtype).String())

	u.mu.Lock()
	reply, tamper := u.answer(query), u.tamper
	u.mu.Unlock()
	if w.LocalAddr().Network() == "udp" {
		size := dns.MinMsgSize
		if opt := query.IsEdns0(); opt != nil {
			size = int(opt.UDPSize())
		}
		reply.Truncate(size)
	}
	if tamper != nil {
		reply = tamper(reply)
	}
	if reply != nil {
		_ = w.WriteMsg(reply) // the client may be gone
	}
}

func (u *Upstream) answer(query *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	name, qtype := query.Question[0].Name, query.Question[0].Qtype
	for range maxChain {
		records := u.find(name)
		if len(records) == 0 {
			reply.Rcode = dns.RcodeNameError
			break
		}
		if alias, ok := records[0].(*dns.CNAME); ok && qtype != dns.TypeCNAME {
			reply.Answer, name = append(reply.Answer, alias), alias.Target
			continue
		}
		records = slices.DeleteFunc(records, func(r dns.RR) bool { return r.Header().Rrtype != qtype })
		if len(records) == 0 {
			break
		}
		reply.Answer = append(reply.Answer, records...)
		return reply
	}
	soa, _ := dns.NewRR(upstreamSOA)
	reply.Ns = []dns.RR{soa}
	return reply
}

// find returns copies of a name's records, or else of the closest wildcard's.
func (u *Upstream) find(name string) (found []dns.RR) {
	owners := []string{name}
	for _, start := range dns.Split(name) {
		if start > 0 {
			owners = append(owners, "*."+name[start:])
		}
	}
	for _, owner := range owners {
		for _, record := range u.records {
			if strings.EqualFold(record.Header().Name, owner) {
				record = dns.Copy(record)
				record.Header().Name = name
				found = append(found, record)
			}
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}
