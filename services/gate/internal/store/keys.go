package store

import (
	"database/sql/driver"
	"fmt"
	"strings"
)

// RepoKey identifies a repository by its web address. A forge's name in a config would not
// do: gates that share a store may give one name to different forges.
type RepoKey string

// RepoKeys is a list that is stored as one text.
type RepoKeys []RepoKey

// Value puts each key on a line.
func (keys RepoKeys) Value() (driver.Value, error) {
	var text strings.Builder
	for _, key := range keys {
		text.WriteString(string(key) + "\n")
	}
	return text.String(), nil
}

// Scan reads what Value wrote.
func (keys *RepoKeys) Scan(src any) error {
	*keys = nil
	for key := range strings.FieldsSeq(fmt.Sprintf("%s", src)) {
		*keys = append(*keys, RepoKey(key))
	}
	return nil
}

// Thing identifies an issue, a pull request, a comment or a branch.
type Thing string

// Issue identifies an issue or a pull request.
func (r RepoKey) Issue(number int32) Thing { return Thing(fmt.Sprintf("%s issue %d", r, number)) }

// Comment identifies a comment.
func (r RepoKey) Comment(id int64) Thing { return Thing(fmt.Sprintf("%s comment %d", r, id)) }

// Branch identifies a branch.
func (r RepoKey) Branch(name string) Thing { return Thing(string(r) + " branch " + name) }
