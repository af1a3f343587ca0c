package forge

import (
	"context"
	"io"
	"net/http"

	"forgegate/services/gate/internal/fault"
)

const maxLogBytes = 64 << 20

// download is the one call that follows a redirect: once, and with no credential.
func (c *client) download(ctx context.Context, q request, to io.Writer) (err error) {
	q.token, err = c.credential(ctx, q.repo)
	if err != nil {
		return err
	}
	if err := c.awaitLimit(ctx, q); err != nil {
		return err
	}
	if err := c.acquire(ctx); err != nil {
		return err
	}
	defer c.release()
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	req, err := c.build(ctx, q)
	if err != nil {
		return err
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return c.broken(ctx, q, err, false)
	}
	defer resp.Body.Close()
	body := resp.Body
	if resp.StatusCode == http.StatusFound {
		body, err = c.openStored(ctx, resp)
		if err != nil {
			return err
		}
		defer body.Close()
	} else if resp.StatusCode != http.StatusOK {
		return fault.Conflict("the forge answered HTTP %d for %s", resp.StatusCode, q.subject())
	}
	switch size, err := io.Copy(to, io.LimitReader(body, maxLogBytes+1)); {
	case err != nil:
		return fault.Conflict("the download of %s broke off", q.subject())
	case size > maxLogBytes:
		return fault.Conflict("%s is over %d MB", q.subject(), maxLogBytes>>20)
	}
	return nil
}

// openStored opens what a redirect points to. Its errors leave the address out, since that is signed.
func (c *client) openStored(ctx context.Context, redirect *http.Response) (io.ReadCloser, error) {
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
