package codersim

import (
	"cmp"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Call is a kind of request.
type Call string

// The calls that the Server tells apart.
const (
	// AnyCall matches every call in Inject and Count.
	AnyCall        Call = ""
	BuildInfo      Call = "build info"
	Entitlements   Call = "entitlements"
	GetUser        Call = "get user"
	CreateKey      Call = "create key"
	ListKeys       Call = "list keys"
	DeleteKey      Call = "delete key"
	MintToken      Call = "mint token"
	ListTokens     Call = "list tokens"
	GetToken       Call = "get token"
	GetTokenByName Call = "get token by name"
	DeleteToken    Call = "delete token"
	ExpireToken    Call = "expire token"
	TokenConfig    Call = "token config"
	Handshake      Call = "gateway handshake"
	// OtherCall is any other method or path.
	OtherCall Call = "other"
)

const (
	gatewayPath = "/api/v2/ai-gateway"
	keysPath    = gatewayPath + "/keys"
	userPath    = "/api/v2/users/me"
)

// routes is searched in order, and the first path that matches wins. A * stands for one segment.
var routes = []struct {
	method, path string
	call         Call
}{
	{http.MethodGet, keysPath, ListKeys},
	{http.MethodPost, keysPath, CreateKey},
	{http.MethodDelete, keysPath + "/*", DeleteKey},
	{http.MethodGet, gatewayPath + "/serve", Handshake},
	{http.MethodGet, "/api/v2/buildinfo", BuildInfo},
	{http.MethodGet, "/api/v2/entitlements", Entitlements},
	{http.MethodGet, userPath, GetUser},
	{http.MethodGet, userPath + "/keys/tokens", ListTokens},
	{http.MethodPost, userPath + "/keys/tokens", MintToken},
	{http.MethodGet, userPath + "/keys/tokens/tokenconfig", TokenConfig},
	{http.MethodGet, userPath + "/keys/tokens/*", GetTokenByName},
	{http.MethodGet, userPath + "/keys/*", GetToken},
	{http.MethodDelete, userPath + "/keys/*", DeleteToken},
	{http.MethodPut, userPath + "/keys/*/expire", ExpireToken},
}

// Request is what the function given to InjectFunc sees.
type Request struct {
	Call Call
	// Number counts the Server's requests from 1.
	Number int
	// Name is that of the key or token to make or look up, and ID that of the one in the path.
	Name, ID string
	// Token is the session token, if one was sent.
	Token string
}

// request is a parsed request, which can outlive its connection.
type request struct {
	Request
	path, ip string
	query    url.Values
	header   http.Header
	host     string
	https    bool
	allowed  []string // the path's methods, if the request's is not one of them
	bodyErr  error
	body     struct {
		Name      string        `json:"name"`
		TokenName string        `json:"token_name"`
		Lifetime  time.Duration `json:"lifetime"`
		Grant
	}

	fault       Fault
	user        *User
	grant       *Grant
	replyHeader http.Header
}

func parse(in *http.Request) *request {
	r := &request{path: in.URL.Path, query: in.URL.Query(), header: in.Header, replyHeader: http.Header{}}
	r.host = cmp.Or(in.Host, in.URL.Host)
	r.https = in.TLS != nil || in.URL.Scheme == "https"
	r.ip, _, _ = net.SplitHostPort(in.RemoteAddr)
	r.Token = sessionToken(in, r.query)
	r.route(cmp.Or(in.Method, http.MethodGet))
	switch {
	case r.Call == GetTokenByName:
		r.Name, r.ID = r.ID, ""
	case r.Call != CreateKey && r.Call != MintToken:
	case in.Body == nil:
		r.bodyErr = io.EOF
	default:
		r.bodyErr = json.NewDecoder(in.Body).Decode(&r.body)
		r.Name = r.body.Name
		if r.Call == MintToken {
			r.Name = r.body.TokenName
		}
	}
	return r
}

func sessionToken(in *http.Request, query url.Values) string {
	const name = "coder_session_token"
	if cookie, err := in.Cookie(name); err == nil && cookie.Value != "" {
		return cookie.Value
	}
	bearer, ok := strings.CutPrefix(in.Header.Get("Authorization"), "Bearer ")
	if !ok {
		bearer = ""
	}
	return cmp.Or(query.Get(name), in.Header.Get("Coder-Session-Token"), bearer)
}

func (r *request) route(method string) {
	r.Call = OtherCall
	path := strings.TrimSuffix(r.path, "/")
	matched := ""
	for _, route := range routes {
		segment, ok := match(route.path, path)
		switch {
		case !ok || matched != "" && matched != route.path:
		case route.method == method:
			r.Call, r.ID, r.allowed = route.call, segment, nil
			return
		default:
			matched, r.allowed = route.path, append(r.allowed, route.method)
		}
	}
}

func match(pattern, path string) (segment string, ok bool) {
	before, after, wild := strings.Cut(pattern, "*")
	if !wild {
		return "", path == pattern
	}
	rest, starts := strings.CutPrefix(path, before)
	segment, ends := strings.CutSuffix(rest, after)
	return segment, starts && ends && segment != "" && !strings.Contains(segment, "/")
}

// under reports whether the request is for path or something below it.
func (r *request) under(path string) bool {
	rest, ok := strings.CutPrefix(r.path, path)
	return ok && (rest == "" || rest[0] == '/')
}
