package store

import "fmt"

// RepoKey identifies a repository by its web address. A forge's name in a config would not
// do: gates that share a store may give one name to different forges.
type RepoKey string

// Thing identifies an issue, a pull request, a comment or a branch.
type Thing string

// Issue identifies an issue or a pull request.
func (r RepoKey) Issue(number int32) Thing { return Thing(fmt.Sprintf("%s issue %d", r, number)) }

// Comment identifies a comment.
func (r RepoKey) Comment(id int64) Thing { return Thing(fmt.Sprintf("%s comment %d", r, id)) }

// Branch identifies a branch.
func (r RepoKey) Branch(name string) Thing { return Thing(string(r) + " branch " + name) }
