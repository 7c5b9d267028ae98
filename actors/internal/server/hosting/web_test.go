package hosting

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
)

func TestProtectedModeServesOnlyThisMachineUntilThereIsAPassword(t *testing.T) {
	var open, protected bool
	web := &Web{
		Open: func() bool { return open }, Protected: func() bool { return protected },
		Enter: func() bool { return true }, Leave: func() {},
	}
	require.NoError(t, web.Add("a", plugins.Route{Pattern: "/", Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), Public: true}))
	for _, test := range []struct {
		peer            string
		open, protected bool
		want            int
	}{
		{"192.0.2.1:1", true, true, http.StatusForbidden},
		{"192.0.2.1:1", false, true, http.StatusOK},
		{"192.0.2.1:1", true, false, http.StatusOK},
		{"127.0.0.1:1", true, true, http.StatusOK},
		{"[::1]:1", true, true, http.StatusOK},
	} {
		open, protected = test.open, test.protected
		request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.RemoteAddr = test.peer
		web.ServeHTTP(response, request)
		require.Equal(t, test.want, response.Code, "%+v", test)
	}
}

func TestPagesOfOtherSitesAreTurnedAway(t *testing.T) {
	web := &Web{
		Open: func() bool { return true }, Protected: func() bool { return false },
		Names: func() []string { return []string{"", "db.example", "*.svc.example"} },
		Enter: func() bool { return true }, Leave: func() {},
	}
	ok := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	require.NoError(t, web.Add("a", plugins.Route{Pattern: "/", Handler: ok}))
	require.NoError(t, web.Add("a", plugins.Route{Pattern: "/public", Handler: ok, Public: true}))
	status := func(method, url, site string) int {
		request, response := httptest.NewRequest(method, url, nil), httptest.NewRecorder()
		request.Header.Set("Sec-Fetch-Site", site)
		web.ServeHTTP(response, request)
		return response.Code
	}
	for _, own := range []string{"127.0.0.1:80/", "[::1]:80/", "localhost/", "troupe:80/", "DB.example.:80/", "a.svc.example/", "other.example/public"} {
		require.Equal(t, http.StatusOK, status(http.MethodGet, "http://"+own, "same-origin"), own)
	}
	for _, foreign := range []string{"other.example:80/", "localhost.other.example/", "127.0.0.1.other.example/", "db.example.other.example/"} {
		require.Equal(t, http.StatusForbidden, status(http.MethodGet, "http://"+foreign, "same-origin"), foreign)
	}
	require.Equal(t, http.StatusOK, status(http.MethodPost, "http://localhost/", "same-origin"))
	require.Equal(t, http.StatusForbidden, status(http.MethodPost, "http://localhost/", "cross-site"))
}
