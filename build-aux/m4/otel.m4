# otelwrap, and the helper that sends its spans to a collector.

PKG_CHECK_MODULES([CURL], [libcurl >= 7.66 zlib], [have_curl=$have_json_c], [have_curl=no])

CORDON_PROGRAM([otelwrap], [test "$have_json_c" = yes], [json-c])
CORDON_PROGRAM([otelwrap-send], [test "$have_curl" = yes], [libcurl, zlib and json-c])
