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
