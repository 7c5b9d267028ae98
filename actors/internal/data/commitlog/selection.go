package commitlog

import (
	"strconv"

	"github.com/troupekv/troupe/transport/resp"
)

// AnyDatabase is for commands that use none, or that a master has put in order already.
const AnyDatabase = -1

// SelectCommand is in lower case, which tells it from the SELECT with which Redis and Valkey begin to append to a file.
const SelectCommand = "select"

// selection is the database in which a reader of the whole stream stands at its end.
type selection struct {
	database int
	// unsaid has the next write name its database even if that is the same.
	unsaid bool
}

func (s selection) lacks(database int) bool {
	return database != AnyDatabase && (database != s.database || s.unsaid)
}

// AppendSelect appends the command that has those after it run in a database.
func AppendSelect(commands []byte, database int) []byte {
	return resp.AppendCommand(commands, SelectCommand, strconv.Itoa(database))
}

func (s *Stream) appendSelect(database int) {
	var room [40]byte
	s.write(AppendSelect(room[:0], database))
	s.selection = selection{database: database}
}

// Database returns the one that is selected at the stream's end.
func (s *Stream) Database() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.selection.database
}

// SetDatabase is for a stream that has been restarted, or that is about to get a master's SELECT.
func (s *Stream) SetDatabase(database int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.selection.database = database
}

// RepeatSelect has the next write begin with SELECT, for a reader that starts here and cannot be told otherwise.
func (s *Stream) RepeatSelect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.selection.unsaid = true
}
