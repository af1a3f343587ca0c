package practice

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

// serveGit speaks git's smart HTTP protocol by handing each request to the git program.
func (f *Forge) serveGit(w http.ResponseWriter, r *http.Request) {
	name, service, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), ".git/")
	advertise := service == "info/refs"
	if advertise {
		service = r.URL.Query().Get("service")
	}
	if service != uploadPack && service != receivePack {
		http.NotFound(w, r)
		return
	}
	repo, token, status := f.admitGit(r, name, service)
	if repo == nil {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, http.StatusText(status), status)
		return
	}
	if err := repo.runService(w, r, token, service, advertise); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// admitGit returns the repository and who asks, or else the status that refuses the request.
func (f *Forge) admitGit(r *http.Request, name, service string) (*Repository, *Token, int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, secret, signedIn := r.BasicAuth()
	repo, token := f.find(name), f.authenticate(secret)
	switch {
	case !signedIn && service == uploadPack && repo != nil && !repo.seed.Private:
		return repo, token, http.StatusOK
	case token == nil || token.kind == appItself:
		return nil, nil, http.StatusUnauthorized
	case repo == nil || !token.reads(repo):
		return nil, nil, http.StatusNotFound
	case service == receivePack && (!token.pushes(repo) || repo.seed.Archived || !token.may(repo, "contents=write")), !token.may(repo, "contents=read"):
		return nil, nil, http.StatusForbidden
	}
	return repo, token, http.StatusOK
}

func (r *Repository) runService(w http.ResponseWriter, request *http.Request, token *Token, service string, advertise bool) (err error) {
	var body io.Reader = request.Body
	if request.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	if service == receivePack && !advertise && r.screens(token) {
		whole, err := io.ReadAll(body)
		if err != nil {
			return err
		}
		if report, err := r.screenPush(token, whole); err != nil || report != "" {
			w.Header().Set("Content-Type", "application/x-"+service+"-result")
			_, _ = io.WriteString(w, report)
			return err
		}
		body = bytes.NewReader(whole)
	}
	protocol := request.Header.Get("Git-Protocol")
	args, kind, banner := []string{strings.TrimPrefix(service, "git-"), "--stateless-rpc"}, "result", ""
	if advertise {
		args, kind = append(args, "--advertise-refs"), "advertisement"
		line := "# service=" + service + "\n"
		banner = fmt.Sprintf("%04x%s0000", len(line)+4, line)
	}
	cmd := gitCommand(r.dir, body, append(args, ".")...)
	cmd.Env = append(cmd.Env, "GIT_PROTOCOL="+protocol)
	out, err := cmd.Output()
	// When git has said why it failed, that is the answer.
	if err != nil && len(out) == 0 {
		return err
	}
	if service == receivePack && !advertise {
		defer r.lock()()
		if err := r.refresh(); err != nil {
			return err
		}
	}
	w.Header().Set("Content-Type", "application/x-"+service+"-"+kind)
	_, err = w.Write(append([]byte(banner), out...))
	return err
}
