package endpoint

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// contentSecurityPolicy admits the console's own files and nothing inline.
// With Trusted Types and no policy, no string can become markup at all.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// guard keeps other web sites from using an administrator's browser against us.
func (e *Endpoint) guard(next http.Handler) http.Handler {
	crossOrigin := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")

		switch {
		case !e.isAllowedHost((&url.URL{Host: r.Host}).Hostname()):
			writeError(w, http.StatusMisdirectedRequest, "this server does not go by that name; add it with --admin-host")
		case crossOrigin.Check(r) != nil:
			writeError(w, http.StatusForbidden, "requests from other sites are refused")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isAllowedHost defeats DNS rebinding, in which a site points its own name at us. No
// site can do that with an IP address, so any will do: ports get forwarded.
func (e *Endpoint) isAllowedHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	name, err := policy.ParseName(host)
	return err == nil && (name.String() == "localhost" || slices.Contains(e.config.Hosts, name) ||
		e.certificate != nil && e.certificate.Leaf.VerifyHostname(host) == nil)
}

func writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": message}) // fails only if the client has gone
}
