// Package reads answers the calls that look at a repository. The pipeline has allowed them already.
package reads

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
)

const (
	// pageBytes keeps an answer under what MCP clients cut off.
	pageBytes = 32_000
	// itemOverhead is roughly what JSON's field names add to an item.
	itemOverhead = 120
)

// paginate returns as much of one of the forge's pages as fits in `room`, and at
// least one item. A token is the forge's page number and a place in that page.
func paginate[T proto.Message](token string, room int, fetch func(page int) (forge.Page[T], error)) (items []T, next string, err error) {
	number, skip := 1, 0
	if token != "" {
		if _, err := fmt.Sscanf(token, "%d.%d", &number, &skip); err != nil || number < 1 || skip < 0 {
			return nil, "", fault.ErrPageToken
		}
	}
	for range forge.MaxPages {
		page, err := fetch(number)
		if err != nil {
			return nil, "", err
		}
		for i := skip; i < len(page.Items); i++ {
			room -= proto.Size(page.Items[i]) + itemOverhead
			if room < 0 && i > skip {
				return page.Items[skip:i], fmt.Sprintf("%d.%d", number, i), nil
			}
		}
		items = page.Items[min(skip, len(page.Items)):]
		if !page.More {
			return items, "", nil
		}
		number, skip = number+1, 0
		if len(items) > 0 {
			break
		}
	}
	return items, fmt.Sprintf("%d.0", number), nil
}

// paginateAll is paginate for a list that is at hand.
func paginateAll[T proto.Message](token string, all []T) (items []T, next string, err error) {
	return paginate(token, pageBytes, func(int) (forge.Page[T], error) { return forge.Page[T]{Items: all}, nil })
}
