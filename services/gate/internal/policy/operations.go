package policy

import (
	"slices"
	"sync"

	pb "forgegate/proto/forgegate/v1"
)

// optIn lists the operations that no wildcard in `tools` switches on.
var optIn = []string{"merge_pull_request", "create_release"}

// writes says of each operation whether it writes to a forge.
var writes = sync.OnceValue(func() map[string]bool {
	all := map[string]bool{}
	for _, method := range pb.Operations() {
		all[pb.Action(method)] = pb.Writes(method)
	}
	return all
})

// Writes reports whether an action writes to a forge.
func Writes(action string) bool { return writes()[action] }

// actions returns the operations' names in the order of the API.
var actions = sync.OnceValue(func() []string {
	var all []string
	for _, method := range pb.Operations() {
		all = append(all, pb.Action(method))
	}
	return all
})

// resolveTools turns the `tools` setting into names.
func resolveTools(patterns []string) []string {
	list := newGlobs(patterns)
	return slices.DeleteFunc(slices.Clone(actions()), func(action string) bool {
		return !list.match(action) || slices.Contains(optIn, action) && !slices.Contains(patterns, action)
	})
}
