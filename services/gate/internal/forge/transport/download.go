package transport

import (
	"context"
	"io"
	"net/http"

	"forgegate/services/gate/internal/fault"
)

const maxLogBytes = 64 << 20

// Download copies the answer to q into to. It is the only call that follows a redirect: once, and with no credential.
func (c *Client) Download(ctx context.Context, q Request, to io.Writer) (err error) {
	q.Token, err = c.credential(ctx, q.Repo)
	if err != nil {
		return err
	}
	if err := c.awaitLimit(ctx, q); err != nil {
		return err
	}
	if err := c.acquireSlot(ctx); err != nil {
		return err
	}
	defer c.releaseSlot()
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	req, err := c.build(ctx, q)
	if err != nil {
		return err
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return c.connectionError(ctx, q, err, false)
	}
	defer resp.Body.Close()
	body := resp.Body
	if resp.StatusCode == http.StatusFound {
		body, err = c.followRedirect(ctx, resp)
		if err != nil {
			return err
		}
		defer body.Close()
	} else if resp.StatusCode != http.StatusOK {
		return fault.Conflict("the forge answered HTTP %d for %s", resp.StatusCode, q.Subject())
	}
	switch size, err := io.Copy(to, io.LimitReader(body, maxLogBytes+1)); {
	case err != nil:
		return fault.Conflict("the download of %s broke off", q.Subject())
	case size > maxLogBytes:
		return fault.Conflict("%s is over %d MB", q.Subject(), maxLogBytes>>20)
	}
	return nil
}

// followRedirect opens what a redirect points to. Its errors leave the address out, since that is signed.
func (c *Client) followRedirect(ctx context.Context, redirect *http.Response) (io.ReadCloser, error) {
	target, err := redirect.Location()
	if err != nil || target.Scheme != "https" && target.Scheme != redirect.Request.URL.Scheme {
		return nil, fault.Conflict("the forge gave no secure address for the download")
	}
	req := &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{"User-Agent": c.headers["User-Agent"]}}
	resp, err := c.transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return nil, fault.Conflict("cannot reach %s, where the forge stores it", target.Host)
	}
	if resp.StatusCode != http.StatusOK {
		_ = resp.Body.Close()
		return nil, fault.Conflict("%s, where the forge stores it, answered HTTP %d", target.Host, resp.StatusCode)
	}
	return resp.Body, nil
}
