package forge

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"forgegate/services/gate/internal/fault"
)

const (
	// pageSize is what the gate asks for. A forge may give less.
	pageSize = 50
	// maxPages bounds a list that must be read whole.
	maxPages = 200
)

// listing is a page of a list that the forge wraps in an object.
type listing[T any] interface{ List() []T }

// bare is a page that is a plain array.
type bare[T any] []T

func (b bare[T]) List() []T { return b }

// fetch reads one page. seen counts the items on the pages before it, or is negative if that is not known.
func fetch[L listing[T], T any](ctx context.Context, c *client, q request, page, seen int) (Page[T], error) {
	page = max(page, 1)
	var list L
	header, err := c.do(ctx, q.with("page", fmt.Sprint(page), c.sizeParameter, fmt.Sprint(pageSize)), &list)
	if err != nil {
		return Page[T]{}, err
	}
	items := list.List()
	if header.Get("Link") != "" {
		return Page[T]{Items: items, More: linksNext(header)}, nil
	}
	if seen < 0 {
		seen = (page - 1) * len(items)
	}
	total, _ := strconv.Atoi(header.Get("X-Total-Count"))
	return Page[T]{Items: items, More: len(items) > 0 && seen+len(items) < total}, nil
}

func linksNext(header http.Header) bool { return strings.Contains(header.Get("Link"), `rel="next"`) }

// onePage reads a page of a plain list.
func onePage[T any](ctx context.Context, c *client, q request, page int) (Page[T], error) {
	return fetch[bare[T]](ctx, c, q, page, -1)
}

// all reads the whole of a plain list.
func all[T any](ctx context.Context, c *client, q request) ([]T, error) {
	return allUntil[bare[T], T](ctx, c, q, nil)
}

// allUntil reads a list to its end, or to the first page for which enough, if given, is true.
func allUntil[L listing[T], T any](ctx context.Context, c *client, q request, enough func([]T) bool) ([]T, error) {
	var items []T
	for number := 1; number <= maxPages; number++ {
		page, err := fetch[L](ctx, c, q, number, len(items))
		if err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if !page.More || enough != nil && enough(page.Items) {
			return items, nil
		}
	}
	return nil, tooLong(q)
}

func tooLong(q request) error {
	return fault.Conflict("%s runs past %d pages, which is more than the gate reads", q.subject(), maxPages)
}

// cut makes a page of a list that is at hand whole.
func cut[T any](items []T, page int) Page[T] {
	start := min(min(max(page-1, 0), len(items))*pageSize, len(items))
	end := min(start+pageSize, len(items))
	return Page[T]{Items: items[start:end], More: end < len(items)}
}
