package transport

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
)

// PageSize is what the gate asks for. A forge may give less.
const PageSize = 50

// listing is a page of a list that the forge wraps in an object.
type listing[T any] interface{ List() []T }

// Array is a page that is a plain JSON array.
type Array[T any] []T

// List returns the items.
func (a Array[T]) List() []T { return a }

// FetchPage reads one page into an L. seen counts the items on earlier pages, or is negative if that is not known.
func FetchPage[L listing[T], T any](ctx context.Context, c *Client, q Request, page, seen int) (forge.Page[T], error) {
	page = max(page, 1)
	var list L
	header, err := c.Do(ctx, q.WithQuery("page", fmt.Sprint(page), c.pageSizeParameter, fmt.Sprint(PageSize)), &list)
	if err != nil {
		return forge.Page[T]{}, err
	}
	items := list.List()
	if header.Get("Link") != "" {
		return forge.Page[T]{Items: items, More: HasNextPage(header)}, nil
	}
	if seen < 0 {
		seen = (page - 1) * len(items)
	}
	total, _ := strconv.Atoi(header.Get("X-Total-Count"))
	return forge.Page[T]{Items: items, More: len(items) > 0 && seen+len(items) < total}, nil
}

// HasNextPage reports whether the Link header names a next page.
func HasNextPage(header http.Header) bool { return strings.Contains(header.Get("Link"), `rel="next"`) }

// ListPage reads a page of a plain list.
func ListPage[T any](ctx context.Context, c *Client, q Request, page int) (forge.Page[T], error) {
	return FetchPage[Array[T]](ctx, c, q, page, -1)
}

// ListAll reads every page of a plain list.
func ListAll[T any](ctx context.Context, c *Client, q Request) ([]T, error) {
	return ListUntil[Array[T], T](ctx, c, q, nil)
}

// ListUntil reads a list to its end, or to the first page for which enough, if given, is true.
func ListUntil[L listing[T], T any](ctx context.Context, c *Client, q Request, enough func([]T) bool) ([]T, error) {
	var items []T
	for number := 1; number <= forge.MaxPages; number++ {
		page, err := FetchPage[L](ctx, c, q, number, len(items))
		if err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if !page.More || enough != nil && enough(page.Items) {
			return items, nil
		}
	}
	return nil, tooManyPagesError(q)
}

func tooManyPagesError(q Request) error {
	return fault.Conflict("%s runs past %d pages, which is more than the gate reads", q.Subject(), forge.MaxPages)
}

// Paginate returns one page of a list that is already in memory.
func Paginate[T any](items []T, page int) forge.Page[T] {
	start := min(min(max(page-1, 0), len(items))*PageSize, len(items))
	end := min(start+PageSize, len(items))
	return forge.Page[T]{Items: items[start:end], More: end < len(items)}
}
