package dashboard

// State lets tests read the page's JSON.
type State = state
