package transport

import (
	"time"

	"forgegate/services/gate/internal/forge"
)

const MaxAnswerBytes = maxAnswerBytes

var BasicAuth = basicAuth

// ClientOf returns the client that a back end embeds.
func ClientOf(f forge.Forge) *Client { return f.(interface{ self() *Client }).self() }

func (c *Client) self() *Client { return c }

func (c *Client) GraphQLURL() string { return c.urlOf(graphQLPath) }

func (c *Client) SetSlots(count int, wait time.Duration) {
	c.slots, c.shortWait = make(chan struct{}, count), wait
}

func (c *Client) SetTimeout(timeout time.Duration) { c.timeout = timeout }
