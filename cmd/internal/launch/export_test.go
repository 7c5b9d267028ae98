package launch

var NodeIn = nodeIn
