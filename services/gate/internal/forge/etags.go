package forge

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/maypok86/otter/v2"
)

const (
	maxTaggedAnswers = 4096
	maxTaggedBytes   = 32 << 20
)

// etags makes reads conditional, since a 304 does not count against GitHub's rate limit.
// The forge is still asked each time, so nothing stale is served. A nil *etags does nothing.
type etags struct {
	answers *otter.Cache[etagKey, *tagged]
}

type etagKey struct{ authorization, address string }

type tagged struct {
	etag, link string
	body       []byte
}

func newETags() *etags {
	return &etags{answers: otter.Must(&otter.Options[etagKey, *tagged]{
		MaximumWeight: maxTaggedBytes,
		// Otter takes only one bound. The minimum weight makes it bound the number of entries too.
		Weigher: func(_ etagKey, t *tagged) uint32 { return uint32(max(len(t.body), maxTaggedBytes/maxTaggedAnswers)) },
	})}
}

func keyOf(req *http.Request) etagKey {
	return etagKey{req.Header.Get("Authorization"), req.URL.RequestURI()}
}

// recall makes req conditional if its last answer is known, and returns that answer.
func (e *etags) recall(req *http.Request) *tagged {
	if e == nil || req.Method != http.MethodGet {
		return nil
	}
	known, ok := e.answers.GetIfPresent(keyOf(req))
	if ok {
		req.Header.Set("If-None-Match", known.etag)
	}
	return known
}

// settle turns a 304 into the known answer, and keeps a fresh one.
func (e *etags) settle(req *http.Request, known *tagged, a answer) answer {
	if e == nil || req.Method != http.MethodGet {
		return a
	}
	if a.status == http.StatusNotModified && known != nil {
		if a.header.Get("Link") == "" {
			a.header.Set("Link", known.link)
		}
		return answer{http.StatusOK, a.header, known.body}
	}
	etag := a.header.Get("Etag")
	if a.status != http.StatusOK || etag == "" || len(a.body) > maxTaggedBytes/16 || lastAndFull(req, a) {
		return a
	}
	e.answers.Set(keyOf(req), &tagged{etag, a.header.Get("Link"), bytes.Clone(a.body)})
	// Left alone, otter evicts in the background, and hundreds of large bodies could pile up first.
	e.answers.CleanUp()
	return a
}

// lastAndFull spots the one answer that can go stale: a tag covers only the body,
// and a full last page stays the same when another page appears after it.
func lastAndFull(req *http.Request, a answer) bool {
	var items []struct{}
	return strings.Contains(req.URL.RawQuery, "per_page=") && !linksNext(a.header) &&
		json.Unmarshal(a.body, &items) == nil && len(items) >= pageSize
}
