package transport

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestConditionalCacheIsBounded(t *testing.T) {
	cache, body := newETagCache(), make([]byte, 1<<20)
	for i := range 100 {
		req := httptest.NewRequest(http.MethodGet, fmt.Sprint("/", i%40), nil)
		cache.resolve(req, nil, answer{http.StatusOK, http.Header{"Etag": {"x"}}, body})
	}
	assert.EqualValues(t, maxCachedBytes, cache.answers.WeightedSize())
	assert.Equal(t, maxCachedBytes>>20, cache.answers.EstimatedSize())

	cache = newETagCache()
	for i := range 2 * maxCachedAnswers {
		req := httptest.NewRequest(http.MethodGet, fmt.Sprint("/", i), nil)
		cache.resolve(req, nil, answer{http.StatusOK, http.Header{"Etag": {"x"}}, nil})
	}
	assert.Equal(t, maxCachedAnswers, cache.answers.EstimatedSize())
}
