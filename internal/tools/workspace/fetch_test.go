//go:build unix

package workspace

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/schemas"
)

func TestFetchReachesLoopbackOnlyIfConfigAllowsIt(t *testing.T) {
	h := start(t, nil)
	var hits atomic.Int32
	picture := pngImage(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hits.Add(1); r.URL.Path == "/pic" {
			_, _ = io.WriteString(w, picture)
			return
		}
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, "<html><h1>Gone</h1>")
	}))
	defer site.Close()

	call := h.plan("fetch_url", args{"url": site.URL})
	same(t, call.Permissions, []schemas.Permission{{Kind: schemas.KindDomain, Target: "127.0.0.1", Level: schemas.LevelRead}})
	fails(t, call.invoke(), codePrivateAddress, "private_networks")
	same(t, hits.Load(), 0)

	h.Reconfigure(config.Workspace{PrivateNetworks: []string{"127.0.0.1/32"}})
	same(t, succeeds[fetchOut](t, h.call("fetch_url", args{"url": site.URL})), fetchOut{URL: site.URL, Status: 404, ContentType: "text/html", Text: "# Gone"})
	same(t, h.call("fetch_url", args{"url": site.URL + "/pic"}).Content, []schemas.Content{{Type: "image", MIMEType: "image/png", Data: []byte(picture)}})
	fails(t, h.call("fetch_url", args{"url": "file:///notes.txt"}), schemas.CodeInvalidArguments, "http://")
}

func TestARedirectToAnotherDomainAsksOnce(t *testing.T) {
	h := start(t, nil, func(options *Options) { options.Config.PrivateNetworks = []string{"127.0.0.1/32"} })
	var elsewhere atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Host, "localhost") {
			elsewhere.Add(1)
		}
		next := map[string]string{"/": "/a", "/a": "http://" + strings.Replace(r.Host, "127.0.0.1", "LocalHost", 1) + "/b", "/b": "/c"}
		if location, found := next[r.URL.Path]; found {
			http.Redirect(w, r, location, http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, "arrived")
	}))
	defer site.Close()
	questions, decisions := make(chan schemas.AskRequest, 8), make(chan schemas.Decision, 2)
	decisions <- schemas.DecisionDeny
	decisions <- schemas.DecisionAllow
	close(decisions)
	answer(h, bus.Ask, func(question schemas.AskRequest) schemas.AskAnswer {
		questions <- question
		return schemas.AskAnswer{Decision: <-decisions}
	})

	fails(t, h.call("fetch_url", args{"url": site.URL}), schemas.CodePermissionDenied, "")
	same(t, receive(t, questions).Permissions, []schemas.Permission{{Kind: schemas.KindDomain, Target: "localhost", Level: schemas.LevelRead}})
	same(t, elsewhere.Load(), 0)

	same(t, succeeds[fetchOut](t, h.call("fetch_url", args{"url": site.URL})).Text, "arrived")
	same(t, len(questions), 1)
}
