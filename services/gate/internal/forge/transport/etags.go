package transport

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/maypok86/otter/v2"
)

const (
	maxCachedAnswers = 4096
	maxCachedBytes   = 32 << 20
)

// etagCache makes reads conditional, since a 304 does not count against GitHub's rate limit.
// The forge is still asked each time, so nothing stale is served. A nil *etagCache does nothing.
type etagCache struct {
	answers *otter.Cache[etagKey, *cachedAnswer]
}

type etagKey struct{ authorization, address string }

type cachedAnswer struct {
	etag, link string
	body       []byte
}

func newETagCache() *etagCache {
	return &etagCache{answers: otter.Must(&otter.Options[etagKey, *cachedAnswer]{
		MaximumWeight: maxCachedBytes,
		// Otter takes only one bound. The minimum weight makes it bound the number of entries too.
		Weigher: func(_ etagKey, t *cachedAnswer) uint32 {
			return uint32(max(len(t.body), maxCachedBytes/maxCachedAnswers))
		},
	})}
}

func keyOf(req *http.Request) etagKey {
	return etagKey{req.Header.Get("Authorization"), req.URL.RequestURI()}
}

// makeConditional adds If-None-Match to req if its last answer is cached, and returns that answer.
func (e *etagCache) makeConditional(req *http.Request) *cachedAnswer {
	if e == nil || req.Method != http.MethodGet {
		return nil
	}
	cached, ok := e.answers.GetIfPresent(keyOf(req))
	if ok {
		req.Header.Set("If-None-Match", cached.etag)
	}
	return cached
}

// resolve replaces a 304 with the cached answer, and caches a new answer.
func (e *etagCache) resolve(req *http.Request, cached *cachedAnswer, a answer) answer {
	if e == nil || req.Method != http.MethodGet {
		return a
	}
	if a.status == http.StatusNotModified && cached != nil {
		if a.header.Get("Link") == "" {
			a.header.Set("Link", cached.link)
		}
		return answer{http.StatusOK, a.header, cached.body}
	}
	etag := a.header.Get("Etag")
	if a.status != http.StatusOK || etag == "" || len(a.body) > maxCachedBytes/16 || isFullLastPage(req, a) {
		return a
	}
	e.answers.Set(keyOf(req), &cachedAnswer{etag, a.header.Get("Link"), bytes.Clone(a.body)})
	// Left alone, otter evicts in the background, and hundreds of large bodies could pile up first.
	e.answers.CleanUp()
	return a
}

// isFullLastPage detects the one answer that could go stale: an ETag covers only the body,
// and the body of a full last page stays the same when another page appears after it.
func isFullLastPage(req *http.Request, a answer) bool {
	var items []struct{}
	return strings.Contains(req.URL.RawQuery, "per_page=") && !HasNextPage(a.header) &&
		json.Unmarshal(a.body, &items) == nil && len(items) >= PageSize
}
