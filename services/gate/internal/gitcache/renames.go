package gitcache

import (
	"bufio"
	"cmp"
	"context"
	"slices"

	"forgegate/services/gate/internal/names"
)

// maxOtherNames keeps git's command line within what the system allows.
const maxOtherNames = 1000

// otherNames returns the other name of each renamed file that has just one of its names among or below the
// paths. Git applies paths before it looks for renames, so without that name it shows a whole file added or deleted.
// It returns one more than maxOtherNames if there are more.
func (s span) otherNames(ctx context.Context, paths []string) (others []string, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	// The search for renames reads files outside the paths, so it runs only if it can change the answer.
	err = s.store.try(ctx, call{args: slices.Concat([]string{"diff-tree", "-r", "--quiet", "--diff-filter=AD", s.base, s.head, "--"}, literals(paths))})
	if !exited(err, 1) {
		return nil, s.store.suspect(err)
	}
	asked := map[string]bool{}
	for _, path := range paths {
		asked[path] = true
	}
	covered := func(path string) bool {
		for path != "" && !asked[path] {
			path, _ = split(path)
		}
		return asked[path]
	}
	args := slices.Concat(diffArgs, []string{"-z", "--name-status", "--diff-filter=R", s.base, s.head})
	err = s.store.patch(ctx, args, func(out *bufio.Reader) error {
		others = nil
		var rename []string // Its status, its old name and its new one.
		return records(0, func(field []byte) error {
			if rename = append(rename, string(field)); len(rename) < 3 {
				return nil
			}
			if outside := slices.DeleteFunc(rename[1:], covered); len(outside) == 1 {
				others = append(others, outside[0])
			}
			if rename = nil; len(others) > maxOtherNames {
				return errEnough
			}
			return nil
		})(out)
	})
	return others, err
}

// literals returns the pathspecs of paths, where "" is the root.
func literals(paths []string) []string {
	return names.Of(paths, func(path string) string { return literal(cmp.Or(path, ".")) })
}
