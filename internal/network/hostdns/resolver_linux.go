package hostdns

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/wetdock/wetdock/internal/wire"
)

const (
	ttl = 5 // seconds

	// One machine that floods the resolver leaves room for the others.
	maxPending          = 1024
	maxPendingPerClient = 256

	nextServerAfter = time.Second
	queryTimeout    = 4 * time.Second // shorter than most clients' timeout
)

type resolver struct {
	self    netip.AddrPort
	hosts   *watchedFile[map[string][]netip.Addr]
	servers *watchedFile[[]netip.AddrPort]

	mu       sync.Mutex
	pending  int
	byClient map[netip.Addr]int
}

func newResolver(self netip.AddrPort, hostsFile, resolvConf string) *resolver {
	return &resolver{
		self:     self,
		hosts:    watch(hostsFile, func(text string) map[string][]netip.Addr { return parseHosts(text, self.Addr()) }),
		servers:  watch(resolvConf, parseServers),
		byClient: map[netip.Addr]int{},
	}
}

func (r *resolver) resolve(ctx context.Context, network string, client netip.Addr, query *dns.Msg) *dns.Msg {
	if answer := answerLocally(query, r.self.Addr(), r.hosts.get()); answer != nil {
		return answer
	}
	if !r.admit(client) {
		return respond(query, dns.RcodeRefused)
	}
	defer r.release(client)
	servers := slices.DeleteFunc(slices.Clone(r.servers.get()), func(s netip.AddrPort) bool { return s == r.self })
	return forward(ctx, network, servers, query)
}

// answerLocally returns nil for a query that the host's servers must answer.
func answerLocally(query *dns.Msg, host netip.Addr, hosts map[string][]netip.Addr) *dns.Msg {
	if query.Opcode != dns.OpcodeQuery || len(query.Question) != 1 {
		return respond(query, dns.RcodeNotImplemented)
	}
	q := query.Question[0]
	name := dns.CanonicalName(q.Name)
	var addresses []netip.Addr
	switch {
	case q.Qtype == dns.TypeAXFR || q.Qtype == dns.TypeIXFR:
		return respond(query, dns.RcodeRefused)
	case name == wire.HostName+".":
		addresses = []netip.Addr{host}
	case hosts[name] != nil && (q.Qtype == dns.TypeA || q.Qtype == dns.TypeAAAA):
		addresses = hosts[name]
	case dns.IsSubDomain(wire.Domain+".", name):
		return respond(query, dns.RcodeNameError)
	default:
		return nil
	}
	answer := respond(query, dns.RcodeSuccess)
	answer.Authoritative = true
	if q.Qtype == dns.TypeA { // Local machines have no IPv6.
		for _, a := range addresses {
			header := dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: ttl}
			answer.Answer = append(answer.Answer, &dns.A{Hdr: header, A: a.AsSlice()})
		}
	}
	return answer
}

func respond(query *dns.Msg, code int) *dns.Msg {
	answer := new(dns.Msg).SetRcode(query, code)
	answer.RecursionAvailable = true
	if query.IsEdns0() != nil {
		answer.SetEdns0(maxQueryBytes, false)
	}
	return answer
}

// forward queries the servers in order. It tries the next when one fails or is slow, but still accepts a slow one's answer.
func forward(ctx context.Context, network string, servers []netip.AddrPort, query *dns.Msg) *dns.Msg {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()

	answers := make(chan *dns.Msg, len(servers)) // nil for a failure
	for asked, failed := 0, 0; failed < len(servers); {
		var slow <-chan time.Time
		if asked < len(servers) {
			server, own := servers[asked], query.Copy()
			wg.Go(func() {
				answer, _ := exchange(ctx, network, server, own)
				answers <- answer
			})
			asked++
			slow = time.After(nextServerAfter)
		}
		select {
		case answer := <-answers:
			if answer != nil {
				answer.Id = query.Id
				return answer
			}
			failed++
		case <-slow:
		}
	}
	return respond(query, dns.RcodeServerFailure)
}

func exchange(ctx context.Context, network string, server netip.AddrPort, query *dns.Msg) (*dns.Msg, error) {
	c, err := new(net.Dialer).DialContext(ctx, network, server.String())
	if err != nil {
		return nil, err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { c.Close() })()
	query.Id = dns.Id() // The client's id may be easy to guess.
	client := dns.Client{Net: network, Timeout: queryTimeout, UDPSize: maxQueryBytes}
	answer, _, err := client.ExchangeWithConnContext(ctx, query, &dns.Conn{Conn: c})
	if err != nil {
		return nil, err
	}
	if answer.Rcode == dns.RcodeServerFailure || answer.Rcode == dns.RcodeRefused {
		return nil, errors.New(dns.RcodeToString[answer.Rcode])
	}
	return answer, nil
}

func (r *resolver) admit(client netip.Addr) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending >= maxPending || r.byClient[client] >= maxPendingPerClient {
		return false
	}
	r.pending++
	r.byClient[client]++
	return true
}

func (r *resolver) release(client netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending--
	r.byClient[client]--
	if r.byClient[client] == 0 {
		delete(r.byClient, client)
	}
}
