package gitcache

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"forgegate/proto/pktline"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
)

const (
	refsTimeout = 20 * time.Second
	// maxListingBytes has room for MaxRefs long names.
	maxListingBytes = 64 << 20
	// listingCopies is what the refs take as maps, and in the lists made for git, for each byte of their listing.
	listingCopies = 6
)

// remote speaks git's smart HTTP to one repository with one credential.
type remote struct {
	forge.Remote
	client *http.Client
	cache  *Cache
}

func (c *Cache) remote(r forge.Remote) (remote, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if client := c.clients[r.CAFile]; client != nil {
		return remote{r, client, c}, nil
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 32, IdleConnTimeout: 30 * time.Second}
	if r.CAFile != "" {
		authorities, err := os.ReadFile(r.CAFile)
		if err != nil {
			return remote{}, err
		}
		pool, err := x509.SystemCertPool()
		if err != nil {
			return remote{}, err
		}
		pool.AppendCertsFromPEM(authorities)
		transport.TLSClientConfig = &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS12}
	}
	c.clients[r.CAFile] = &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return remote{r, c.clients[r.CAFile], c}, nil
}

// send posts size bytes to a service, or without a body asks what the service can do.
func (r remote) send(ctx context.Context, service string, body io.Reader, size int64) (*http.Response, error) {
	method, address := http.MethodPost, r.URL+"/"+service
	if body == nil {
		method, address = http.MethodGet, r.URL+"/info/refs?service="+service
	}
	req, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	req.ContentLength = size
	req.Header.Set("User-Agent", "git/2 (forgegate)")
	if body != nil {
		req.Header.Set("Content-Type", "application/x-"+service+"-request")
		req.Header.Set("Accept", "application/x-"+service+"-result")
	}
	if service == "git-upload-pack" {
		req.Header.Set("Git-Protocol", "version=2")
		// This is not sent. It lets net/http repeat a read that met a connection just closed.
		req.Header["Idempotency-Key"] = nil
	}
	if r.Authorization != "" {
		req.Header.Set("Authorization", string(r.Authorization))
	}
	if id := forge.Trace(ctx); id != "" {
		req.Header.Set("X-Request-Id", id)
	}
	return r.client.Do(req)
}

var movedTo = regexp.MustCompile(`([^/]+/[^/]+?)(\.git)?/(info/refs|git-\w+-pack)$`)

// refusal explains an answer other than 200.
func refusal(resp *http.Response) error {
	switch code := resp.StatusCode; {
	case code >= 300 && code < 400:
		moved := &forge.MovedError{}
		if to, err := resp.Location(); err == nil {
			if parts := movedTo.FindStringSubmatch(to.Path); parts != nil {
				moved.To = parts[1]
			}
		}
		return moved
	case code == http.StatusNotFound:
		return fault.NotFound("the forge has no such repository, or the gate's credential cannot see it")
	case code == http.StatusTooManyRequests || code >= 500 || resp.Header.Get("Retry-After") != "":
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		return fault.Later(time.Duration(cmp.Or(seconds, 5))*time.Second, "the forge answered git with status %d", code)
	}
	var reason firstBytes
	if !strings.Contains(resp.Header.Get("Content-Type"), "html") {
		_, _ = io.CopyN(&reason, resp.Body, 300)
	}
	return fault.Conflict("the forge refused git access with status %d %q: check that the gate's credential is valid and has access to this repository's code", resp.StatusCode, reason.String())
}

func unreachable(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return fault.Later(5*time.Second, "git cannot reach the forge: %v", err)
}

// refs is what the forge had at one moment.
type refs struct {
	format        format
	defaultBranch string
	// heads and tags are by short name. An annotated tag also has what it points to in peeled.
	heads, tags, peeled map[string]string
	// pulls is empty unless they were asked for.
	pulls PullHeads
}

// tips returns the ids that the refs have.
func (r *refs) tips() map[string]bool {
	tips := make(map[string]bool, len(r.heads)+len(r.tags))
	for _, kind := range []map[string]string{r.heads, r.tags, r.peeled} {
		for _, id := range kind {
			tips[id] = true
		}
	}
	return tips
}

var branchesAndTags = []string{"HEAD", "refs/heads/", "refs/tags/"}

var errNoListing = errors.New("the forge listed no refs")

// refs lists the branches and tags. guess is the repository's likely format.
func (r remote) refs(ctx context.Context, guess format) (*refs, error) {
	ctx, cancel := context.WithTimeout(ctx, refsTimeout)
	defer cancel()
	listed, err := r.listRefs(ctx, guess, branchesAndTags...)
	if !errors.Is(err, errNoListing) {
		return listed, err
	}
	// Git hangs up on a request in the wrong format, without a word.
	actual, err := r.format(ctx)
	if err != nil {
		return nil, err
	}
	if listed, err = r.listRefs(ctx, actual, branchesAndTags...); errors.Is(err, errNoListing) {
		err = unreachable(err)
	}
	return listed, err
}

// listRefs lists those that have one of the prefixes.
func (r remote) listRefs(ctx context.Context, f format, prefixes ...string) (*refs, error) {
	request := pktline.Line("command=ls-refs\n") + pktline.Line("object-format="+string(f)+"\n") + pktline.Delimiter +
		pktline.Line("peel\n") + pktline.Line("symrefs\n") + pktline.Line("unborn\n") +
		strings.Join(names.Of(prefixes, func(prefix string) string { return pktline.Line("ref-prefix " + prefix + "\n") }), "") + pktline.Flush
	resp, err := r.send(ctx, "git-upload-pack", strings.NewReader(request), int64(len(request)))
	if err != nil {
		return nil, unreachable(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, refusal(resp)
	}
	listing := &spool{cache: r.cache}
	defer listing.remove()
	_, err = io.Copy(listing, io.LimitReader(resp.Body, maxListingBytes+1))
	if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
		return nil, err
	}
	if listing.size > maxListingBytes {
		return nil, fault.Invalid("the list of the repository's refs has more than %d MB, which is the limit", maxListingBytes>>20)
	}
	if err := admission.Need(ctx, listingCopies*listing.size); err != nil {
		return nil, err
	}
	listed := &refs{format: f, heads: map[string]string{}, tags: map[string]string{}, peeled: map[string]string{}, pulls: PullHeads{}}
	if err := pktline.Section(bufio.NewReader(listing.Reader()), listed.add); fault.Is(err, codes.InvalidArgument) {
		return nil, err
	} else if err != nil {
		return nil, errNoListing
	}
	return listed, nil
}

func (r *refs) add(line string) error {
	id, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	name, attribute, _ := strings.Cut(rest, " ")
	switch {
	case name == "HEAD":
		r.defaultBranch = strings.TrimPrefix(attribute, "symref-target:refs/heads/")
	case len(id) != r.format.hexSize() || strings.Trim(id, hexDigits) != "":
		return errNoListing
	case len(r.heads)+len(r.tags) >= MaxRefs:
		return fault.Invalid("the repository has more than %d branches and tags, which is the limit", MaxRefs)
	}
	if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
		r.heads[branch] = id
	} else if tag, ok := strings.CutPrefix(name, "refs/tags/"); ok {
		r.tags[tag] = id
		if target, ok := strings.CutPrefix(attribute, "peeled:"); ok && names.IsCommit(target) {
			r.peeled[tag] = target
		}
	} else if number := pullNumber(name); number != 0 {
		r.pulls[number] = id
	}
	return nil
}

const hexDigits = "0123456789abcdef"

func (r remote) format(ctx context.Context) (format, error) {
	resp, err := r.send(ctx, "git-upload-pack", nil, 0)
	if err != nil {
		return "", unreachable(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", refusal(resp)
	}
	abilities, err := io.ReadAll(io.LimitReader(resp.Body, 4096))
	switch {
	case err != nil:
		return "", unreachable(err)
	case !strings.Contains(string(abilities), "version 2"):
		return "", fault.Conflict("the forge does not speak version 2 of git's protocol: check its address, and that no proxy drops the Git-Protocol header")
	case strings.Contains(string(abilities), "object-format=sha256"):
		return sha256Format, nil
	}
	return sha1Format, nil
}
