package transport

import (
	"context"
	"net/http"
	"strings"

	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
)

const graphQLPath = "/graphql"

// urlOf returns the full URL of a path. Enterprise Server has GraphQL beside /api/v3, not below it.
func (c *Client) urlOf(path string) string {
	if path == graphQLPath {
		return strings.TrimSuffix(c.apiURL, "/v3") + path
	}
	return c.apiURL + path
}

// GraphQL runs a query or mutation, for the few things that the REST API lacks.
func (c *Client) GraphQL(ctx context.Context, r forge.Repo, what, query string, variables map[string]any, data any) error {
	q := Request{
		Repo: r, Method: http.MethodPost, Path: graphQLPath, What: what,
		Body: map[string]any{"query": query, "variables": variables}, writes: strings.HasPrefix(query, "mutation"),
	}
	answer := struct {
		Data   any
		Errors []struct{ Type, Message string }
	}{Data: data}
	header, err := c.Do(ctx, q, &answer)
	if err != nil {
		return err
	}
	if len(answer.Errors) == 0 {
		if answer.Data == nil {
			return answerLostIf(q.writes, c.NotAnAPIError())
		}
		return nil
	}
	// GraphQL answers 200 whatever went wrong.
	q.Token, _ = c.credential(ctx, r)
	message := sanitize(answer.Errors[0].Message, q.Token)
	switch answer.Errors[0].Type {
	case "RATE_LIMITED", "RATE_LIMIT":
		if c.pauses.left(c.quotaOf(q)) <= 0 {
			c.pauses.set(c.quotaOf(q), max(retryAfter(header), defaultPause))
		}
		return c.rateLimitError(c.pauses.left(c.quotaOf(q)))
	case "FORBIDDEN", "INSUFFICIENT_SCOPES":
		return &forge.StatusError{Status: http.StatusForbidden, Message: message, Err: forbiddenError(q, header, message)}
	case "NOT_FOUND":
		return fault.NotFound("%s was not found, or the forge token cannot see it", q.Subject())
	}
	return fault.Conflict("the forge refused the request about %s: %s", q.Subject(), message)
}

// Connection is a page of a GraphQL list.
type Connection[T any] struct {
	Nodes    []T
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
}

// ListNodes reads a whole list, with a query that takes $owner, $name and $after.
func ListNodes[Data, T any](ctx context.Context, c *Client, r forge.Repo, what, query string, variables map[string]any, list func(*Data) Connection[T]) ([]T, error) {
	variables["owner"], variables["name"] = r.Owner, r.Name
	var nodes []T
	for range forge.MaxPages {
		var data Data
		if err := c.GraphQL(ctx, r, what, query, variables, &data); err != nil {
			return nil, err
		}
		page := list(&data)
		nodes = append(nodes, page.Nodes...)
		if !page.PageInfo.HasNextPage {
			return nodes, nil
		}
		variables["after"] = page.PageInfo.EndCursor
	}
	return nil, tooManyPagesError(Get(r, what, ""))
}
