package names

import (
	"fmt"
	"slices"
	"strings"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/prose"
)

// Optional applies a check to a name, unless it is empty.
func Optional(check func(field, name string) error, field, name string) error {
	if name == "" {
		return nil
	}
	return check(field, name)
}

// Of returns a text for each item, such as its name.
func Of[T any](items []T, name func(T) string) (all []string) {
	for _, item := range items {
		all = append(all, name(item))
	}
	return all
}

// Spelling finds a name whatever its letter case, or returns "".
func Spelling(among []string, name string) string {
	for _, other := range among {
		if strings.EqualFold(other, name) {
			return other
		}
	}
	return ""
}

// Without returns the names that are not among the others, whatever their letter case.
func Without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return Spelling(others, name) != "" })
}

// Quoted lists names for a message.
func Quoted(all []string) string {
	return strings.Join(Of(all, func(name string) string { return fmt.Sprintf("%q", name) }), ", ")
}

// Unknown is the error for a name that is not among the valid ones.
func Unknown(what, name string, valid []string) error {
	const listed = 30
	if len(valid) == 0 {
		return fault.Invalid("there is no %s %.100q, nor any other", what, name)
	}
	if len(valid) > listed {
		if near := prose.Nearest(name, valid, 5); len(near) > 0 {
			return fault.Invalid("there is no %s %.100q: the nearest of the %d are %s", what, name, len(valid), Quoted(near))
		}
		return fault.Invalid("there is no %s %.100q: the first of the %d are %s", what, name, len(valid), Quoted(valid[:listed]))
	}
	return fault.Invalid("there is no %s %.100q: use one of %s", what, name, Quoted(valid))
}
