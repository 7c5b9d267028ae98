package geo_test

import (
	"testing"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

const cities = `
	GEOADD g 10.7522 59.9139 oslo 18.0686 59.3293 stockholm 12.5683 55.6761 copenhagen => 3
	GEOADD g 179.99 -16.8 west -179.99 -16.8 east => 2`

const places = cities + `
	ZSCORE g oslo                 => "3684363714920782" || ,3684363714920782
	GEOPOS g oslo nowhere         => [["10.75220078229904175" "59.91389982425302208"] nil] || [[,10.75220078229904175 ,59.91389982425302208] nil]
	GEOHASH g oslo nowhere        => ["u4xsudvxb20" nil]
	GEODIST g oslo stockholm km   => "416.4161"
	GEODIST g oslo nowhere        => nil
	GEODIST g oslo oslo yards     => -ERR unsupported unit provided. please use M, KM, FT, MI
	GEOADD g XX CH 0 0 oslo 1 1 x => 1
	GEOADD g NX XX 0 0 x          => -ERR syntax error
	GEOADD g 0 0 x 0 86 y         => -ERR invalid longitude,latitude pair 0.000000,86.000000
	ZCARD g                       => 5`

const searches = cities + `
	GEORADIUS g 180 -16.8 2 km                                    ~> ["east" "west"]
	GEORADIUS_RO g 11 59 1000 km COUNT 2                          => ["oslo" "copenhagen"]
	GEORADIUSBYMEMBER g oslo 450 km DESC WITHDIST                 => [["stockholm" "416.4161"] ["oslo" "0.0000"]]
	GEORADIUSBYMEMBER g nowhere 1 m                               => -ERR member nowhere does not exist
	GEOSEARCH g FROMMEMBER oslo BYBOX 300 1000 km ASC             => ["oslo" "copenhagen"]
	GEOSEARCH g FROMMEMBER oslo BYRADIUS 0 m WITHHASH             => [["oslo" 3684363714920782]]
	GEOSEARCH g FROMMEMBER oslo BYRADIUS 500 km COUNT 1 ANY       =~ \["\w+"\]
	GEOSEARCH g FROMMEMBER oslo BYRADIUS 1 m BYBOX 1 1 m          => -ERR syntax error
	GEOSEARCH g FROMMEMBER oslo BYRADIUS 1 m ANY                  => -ERR the ANY argument requires COUNT argument
	GEOSEARCH g BYRADIUS 1 m ASC WITHDIST                         => -ERR exactly one of FROMMEMBER or FROMLONLAT ...
	GEOSEARCH none FROMMEMBER oslo BYRADIUS 1 m                   => []
	GEOSEARCHSTORE {g}to g FROMMEMBER oslo BYRADIUS 500 km STOREDIST => 3
	ZRANGEBYSCORE {g}to 400 420                                   => ["stockholm"]
	GEORADIUS g 0 0 1 m STORE {g}to WITHDIST                      => -ERR STORE option in GEORADIUS is not compatible ...
	GEORADIUS g 0 0 1 m STORE {g}to STORE elsewhere               => -CROSSSLOT ...
	GEORADIUS g 0 0 1 m STORE {g}to                               => 0
	EXISTS {g}to                                                  => 0
	GEORADIUSBYMEMBER g east 5 km STORE g                         => 2
	ZRANGE g 0 -1                                                 => ["east" "west"]`

func TestCommands(t *testing.T) {
	node := plugintest.Start(t)
	node.Run(t, places)
	node.Run(t, searches)
}
