package forge

import (
	"context"
	"net/http"
	"strings"

	"forgegate/services/gate/internal/fault"
)

const graphQLPath = "/graphql"

// address is where a path is served. Enterprise Server has GraphQL beside /api/v3, not below it.
func (c *client) address(path string) string {
	if path == graphQLPath {
		return strings.TrimSuffix(c.api, "/v3") + path
	}
	return c.api + path
}

// graphQL runs a query or mutation, for the few things that the REST API lacks.
func (c *client) graphQL(ctx context.Context, r Repo, what, query string, variables object, data any) error {
	q := request{
		repo: r, method: http.MethodPost, path: graphQLPath, what: what,
		body: object{"query": query, "variables": variables}, writes: strings.HasPrefix(query, "mutation"),
	}
	answer := struct {
		Data   any
		Errors []struct{ Type, Message string }
	}{Data: data}
	header, err := c.do(ctx, q, &answer)
	if err != nil {
		return err
	}
	if len(answer.Errors) == 0 {
		if answer.Data == nil {
			return lostIf(q.writes, c.notAnAPI())
		}
		return nil
	}
	// GraphQL answers 200 whatever went wrong.
	q.token, _ = c.credential(ctx, r)
	said := quotable(answer.Errors[0].Message, q.token)
	switch answer.Errors[0].Type {
	case "RATE_LIMITED", "RATE_LIMIT":
		if c.pauses.left(c.allowance(q)) <= 0 {
			c.pauses.set(c.allowance(q), max(retryAfter(header), unstatedPause))
		}
		return c.rateLimited(c.pauses.left(c.allowance(q)))
	case "FORBIDDEN", "INSUFFICIENT_SCOPES":
		return &StatusError{Status: http.StatusForbidden, Message: said, Err: forbidden(q, header, said)}
	case "NOT_FOUND":
		return fault.NotFound("%s was not found, or the forge token cannot see it", q.subject())
	}
	return fault.Conflict("the forge refused the request about %s: %s", q.subject(), said)
}

// connection is a page of a GraphQL list.
type connection[T any] struct {
	Nodes    []T
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
}

// allNodes reads a whole list, with a query that takes $owner, $name and $after.
func allNodes[Data, T any](ctx context.Context, c *client, r Repo, what, query string, variables object, list func(*Data) connection[T]) ([]T, error) {
	variables["owner"], variables["name"] = r.Owner, r.Name
	var nodes []T
	for range maxPages {
		var data Data
		if err := c.graphQL(ctx, r, what, query, variables, &data); err != nil {
			return nil, err
		}
		page := list(&data)
		nodes = append(nodes, page.Nodes...)
		if !page.PageInfo.HasNextPage {
			return nodes, nil
		}
		variables["after"] = page.PageInfo.EndCursor
	}
	return nil, tooLong(repoGet(r, what, ""))
}
