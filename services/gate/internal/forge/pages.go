package forge

import "forgegate/services/gate/internal/fault"

// MaxPages bounds a walk through one of a forge's lists.
const MaxPages = 200

// Page is one of the forge's pages. The first has number 1. It may be empty and still have More.
type Page[T any] struct {
	Items []T
	More  bool
}

// AllPages returns the items of a whole list.
func AllPages[T any](what string, fetch func(page int) (Page[T], error)) (all []T, err error) {
	for number := 1; number <= MaxPages; number++ {
		page, err := fetch(number)
		all = append(all, page.Items...)
		if err != nil || !page.More {
			return all, err
		}
	}
	return nil, fault.Conflict("the forge has more than %d pages of %s, which is the limit", MaxPages, what)
}
