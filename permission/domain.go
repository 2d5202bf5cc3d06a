package permission

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/toolbus/toolbus/schemas"
)

// host is a domain or address in its canonical spelling. With below, it includes all subdomains, and with no name
// too it is every host.
type host struct {
	name  string
	below bool
}

var (
	// Host names in use have underscores and doubled hyphens, which the strict profile refuses.
	toASCII  = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	hostName = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)
	// Resolvers read a name that ends in a number as an address, such as 0x7f.1 or 2130706433.
	endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

// hostOf reads a tool's target, which may have a port or be a whole URL.
func hostOf(target string) (host, error) {
	if strings.Contains(target, "://") {
		address, err := url.Parse(target)
		if err != nil || address.Hostname() == "" {
			return host{}, errors.New("the target is not a URL with a host")
		}
		target = address.Hostname()
	} else if name, port, err := net.SplitHostPort(target); err == nil && strings.Trim(port, "0123456789") == "" {
		target = name
	}
	return parseHost(target)
}

func parseHost(text string) (host, error) {
	const maxName = 253
	if text == "*" {
		return host{below: true}, nil
	}
	if address, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil {
		return host{name: address.WithZone("").Unmap().String()}, nil
	}
	name, below := strings.CutPrefix(text, "*.")
	if len(name) <= maxTarget && utf8.ValidString(name) {
		name, err := toASCII.ToASCII(name)
		name = strings.TrimSuffix(name, ".")
		if err == nil && len(name) <= maxName && hostName.MatchString(name) && !endsInNumber.MatchString(name) {
			return host{name, below}, nil
		}
	}
	return host{}, fmt.Errorf("%q is not a domain such as example.com or *.example.com, or an IP address", clip(text))
}

func (h host) String() string {
	if h.below {
		return strings.TrimSuffix("*."+h.name, ".")
	}
	return h.name
}

func (h host) contains(other host) bool {
	if !h.below {
		return h == other
	}
	return h.name == "" || h.name == other.name || strings.HasSuffix(other.name, "."+h.name)
}

func (h host) covers(n *need) bool { return n.shown.Kind == schemas.KindDomain && h.contains(n.host) }

// match also matches a need for many hosts of which this is one.
func (h host) match(n *need) certainty {
	if n.shown.Kind == schemas.KindDomain && (h.contains(n.host) || n.host.contains(h)) {
		return yes
	}
	return no
}
