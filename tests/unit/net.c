/* The rules, decision and parsers of lib/net and lib/gateway. Nothing here sends a packet. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/strlist.h"
#include "gateway/inspect.h"
#include "gateway/tls.h"
#include "net/dns.h"
#include "net/synthetic.h"

#undef fail
#include <cmocka.h>

static void rules_have_one_canonical_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"A.Test.", "a.test"},
        {"a.test:443/TCP", "a.test"},
        {"*.A.test:8000-8100", "*.a.test:8000-8100"},
        {"*:1-65535", "*:*"},
        {"192.0.2.1", "192.0.2.1:443"},
        {"192.0.2.0/24:53/udp", "192.0.2.0/24:53/udp"},
        {"2001:db8::1", "[2001:db8::1]:443"},
        {"2001:db8::/32:80", "[2001:db8::/32]:80"},
        {"[2001:DB8::]/32:80", "[2001:db8::/32]:80"},
        {"[::ffff:192.0.2.1]:80", "192.0.2.1:80"},
        {"64:ff9b::192.0.2.0/120", "192.0.2.0/24:443"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t form = 0; form < 2; form++) {
            struct host_rule rule;
            struct error error;
            assert_int_equal(host_grant_parse(cases[i][form], false, &rule, &error), 0);
            AUTO_FREE char *text = host_rule_format(&rule);
            assert_string_equal(text, cases[i][1]);
        }
    }
}

static void a_bad_rule_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "expected a host"},
        {"127.1", "expected a host"},
        {"0x7f000001", "expected a host"},
        {"0177.0.0.1", "expected a host"},
        {"2130706433", "expected a host"},
        {"a..test", "expected a host"},
        {"a.test/../path", "write the path"},
        {"[::1", "bad rule"},
        {"192.0.2.0/33", "expected a host"},
        {"192.0.2.1/24", "did you mean 192.0.2.0/24"},
        {"a.test:0", "the port"},
        {"a.test:", "the port"},
        {"a.test:90-80", "the port"},
        {"*a.test", "whole first label"},
        {"a.*.test", "whole first label"},
        {".a.test", "write *.a.test"},
        {"m\xc3\xbcll.test", "xn--"},
        {"http://me:secret@a.test/x", "URL; write a.test:80"},
        {"localhost:5432", "host-port"},
        {"127.0.0.1", "host-port"},
        {"169.254.169.254:80", "no rule can reach"},
        {"10.1.0.0/16", "allow-private"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct host_rule rule;
        struct error error = {0};
        if (host_grant_parse(cases[i][0], false, &rule, &error) == 0 ||
            strstr(error.text, cases[i][1]) == NULL)
            fail_msg("'%s' gave '%s'", cases[i][0], error.text);
    }
}

/* `policy` is rules apart by spaces, each with a '+' before it for allow-private. */
static enum net_reason decide(const char *plan, const char *name, const char *address,
                              uint16_t port)
{
    AUTO_STRLIST struct strlist words = {0};
    struct net_rules rules = {0};
    struct error error;
    strlist_add_split(&words, plan, ' ');
    vec_each (word, &words) {
        bool private = **word == '+';
        assert_int_equal(net_rules_add(&rules, *word + private, private, "", &error), 0);
    }
    struct net_target target = {.name = name, .has_address = address != NULL, .port = port};
    assert_true(address == NULL || ip_parse(address, &target.address));
    enum net_reason reason = net_decide(&rules, &target).reason;
    net_rules_free(&rules);
    return reason;
}

static void expect_for_each(const char *addresses, const char *plan, enum net_reason reason)
{
    AUTO_STRLIST struct strlist each = {0};
    strlist_add_split(&each, addresses, ' ');
    vec_each (address, &each) {
        if (decide(plan, NULL, *address, 80) != reason ||
            decide(plan, "a.test", *address, 80) != reason)
            fail_msg("%s is not %s", *address, net_reason_name(reason));
    }
}

static void addresses_are_judged_by_what_they_mean(void **state)
{
    (void)state;
    static const char public[] = "0.0.0.0/0:* ::/0:* *:*";
    static const char private[] = "+0.0.0.0/0:* +::/0:* +*:*";
    static const char inner[] = "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 "
                                "100.64.0.0 100.127.255.255 fc00:: fdff::1 ::ffff:10.0.0.1 "
                                "64:ff9b::192.168.0.1";
    expect_for_each("0.0.0.0 0.255.0.1 127.0.0.1 127.255.255.254 169.254.169.254 168.63.129.16 "
                    "100.100.100.200 224.0.0.1 239.255.255.255 255.255.255.255 :: ::1 "
                    "fd00:ec2::254 fe80::1 febf::1 ff02::1 ::ffff:169.254.169.254 "
                    "64:ff9b::169.254.169.254 64:ff9b:1::a9fe:a9fe ::169.254.169.254 "
                    "::ffff:0:a9fe:a9fe 2002:a9fe:a9fe:: 2001:0:c000:201::5601:5601",
                    private, REASON_FORBIDDEN);
    expect_for_each(inner, public, REASON_PRIVATE);
    expect_for_each(inner, private, REASON_RULE);
    expect_for_each("9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.128.0.0 168.63.129.17 "
                    "2001:db8::1 ::ffff:192.0.2.1 64:ff9b::192.0.2.1",
                    public, REASON_RULE);
    assert_int_equal(decide("::/0", NULL, "192.0.2.1", 443), REASON_NOT_LISTED);
    assert_int_equal(decide("a.test +10.0.0.0/8", "a.test", "10.0.0.1", 443), REASON_RULE);
    assert_int_equal(decide("+10.0.0.0/8", "a.test", "10.0.0.1", 443), REASON_PRIVATE);
}

static void names_and_ports_match_exactly(void **state)
{
    (void)state;
    assert_int_equal(decide("", "a.test", NULL, 443), REASON_NOT_LISTED);
    assert_int_equal(decide("a.test", "a.test", NULL, 80), REASON_PORT);
    assert_int_equal(decide("a.test:443/udp", "a.test", NULL, 443), REASON_PORT);
    assert_int_equal(decide("a.test", "x.a.test", NULL, 443), REASON_NOT_LISTED);
    assert_int_equal(decide("*.a.test", "y.x.a.test", NULL, 443), REASON_RULE);
    assert_int_equal(decide("*.a.test", "xa.test", NULL, 443), REASON_NOT_LISTED);
    assert_int_equal(decide("*.a.test", "a.test.b", NULL, 443), REASON_NOT_LISTED);
    assert_int_equal(decide("*.a.test", "a.test", NULL, 443), REASON_NOT_LISTED);
    assert_int_equal(decide("*", NULL, "192.0.2.1", 443), REASON_NOT_LISTED);
    static const uint16_t sensitive[] = {22, 3306, 5432, 6379};
    for (size_t i = 0; i < COUNT_OF(sensitive); i++) {
        AUTO_FREE char *exact = str_format("a.test:%u", sensitive[i]);
        assert_int_equal(decide("a.test:*", "a.test", NULL, sensitive[i]), REASON_PORT);
        assert_int_equal(decide(exact, "a.test", NULL, sensitive[i]), REASON_RULE);
    }
}

static void a_name_holds_only_plain_bytes(void **state)
{
    (void)state;
    char name[HOST_NAME_SIZE];
    for (int byte = 0; byte < 256; byte++) {
        bool plain = byte != 0 && strchr("-_.0123456789abcdefghijklmnopqrstuvwxyz",
                                         byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte) != NULL;
        assert_int_equal(host_name_canonical((char[]){'a', (char)byte, 'b'}, 3, name), plain);
    }
    char longest[300];
    for (size_t i = 0; i < sizeof(longest); i++)
        longest[i] = i % 64 == 63 ? '.' : 'a';
    assert_true(host_name_canonical(longest, 253, name));
    assert_false(host_name_canonical(longest, 254, name));
    longest[63] = 'a';
    assert_false(host_name_canonical(longest, 64, name));
}

static void a_query_is_answered_in_its_own_words(void **state)
{
    (void)state;
    static const char asked[] = "\x12\x34\1\0\0\1\0\0\0\0\0\0\1A\4tEst\0\0\1\0\1";
    static const char expected[] = "\x12\x34\x85\x80\0\1\0\1\0\0\0\0\1A\4tEst\0\0\1\0\1"
                                   "\xc0\x0c\0\1\0\1\0\0\0\7\0\4\xc0\0\2\1";
    const ip_address addresses[] = {IP6(1, 1), IP4(0xc0000201)};
    struct dns_query query;
    uint8_t answer[DNS_MESSAGE_SIZE];
    assert_true(dns_parse_query(asked, sizeof(asked) - 1, &query));
    assert_string_equal(query.name, "a.test");
    assert_int_equal(dns_write_answer(&query, &(struct dns_answer){0, addresses, 2, 7}, answer),
                     sizeof(expected) - 1);
    assert_memory_equal(answer, expected, sizeof(expected) - 1);

    assert_false(dns_parse_query(expected, sizeof(expected) - 1, &query));
    for (size_t length = 12; length < sizeof(asked) - 1; length++) {
        assert_true(dns_parse_query(asked, length, &query));
        assert_int_equal(query.status, DNS_FORMERR);
    }
}

static void add_number(struct text *bytes, size_t number, size_t size)
{
    uint8_t digits[4];
    ip_to_bytes(number, digits, size);
    text_add_n(bytes, digits, size);
}

/* Over 2 KiB, with a decoy ECH extension, and `names` server name extensions. */
static void make_hello(struct text *hello, size_t names)
{
    static const char name[] = "\0\0\0\x0b\0\x09\0\0\6A.test";
    static const char zeroes[2100];
    const size_t extensions = 4 + sizeof(zeroes) + names * (sizeof(name) - 1);
    add_number(hello, 1, 1);
    add_number(hello, 34 + 7 + 2 + extensions, 3);
    text_add_n(hello, zeroes, 34);
    text_add_n(hello, "\0\0\2\x13\1\1\0", 7);
    add_number(hello, extensions, 2);
    add_number(hello, 0xfe0d, 2);
    add_number(hello, sizeof(zeroes), 2);
    text_add_n(hello, zeroes, sizeof(zeroes));
    while (names-- > 0)
        text_add_n(hello, name, sizeof(name) - 1);
}

static void add_record(struct text *records, const char *bytes, size_t length)
{
    text_add(records, "\x16\3\1");
    add_number(records, length, 2);
    text_add_n(records, bytes, length);
}

static void a_hello_is_read_wherever_it_is_cut(void **state)
{
    (void)state;
    AUTO_TEXT struct text message = {0};
    struct tls_hello hello;
    make_hello(&message, 1);
    for (size_t cut = 1; cut < message.length; cut++) {
        AUTO_TEXT struct text records = {0};
        add_record(&records, message.data, cut);
        add_record(&records, message.data + cut, message.length - cut);
        for (size_t arrived = cut - 1; arrived <= cut + 10; arrived++)
            assert_int_equal(tls_parse_hello(records.data, arrived, &hello), PARSE_MORE);
        assert_int_equal(tls_parse_hello(records.data, records.length, &hello), PARSE_DONE);
        assert_string_equal(hello.name, "a.test");
        assert_int_equal(hello.length, records.length);
    }
}

static void a_hello_that_could_be_read_two_ways_is_bad(void **state)
{
    (void)state;
    for (size_t names = 1; names <= 2; names++) {
        AUTO_TEXT struct text message = {0};
        AUTO_TEXT struct text records = {0};
        make_hello(&message, names);
        if (names == 1)
            make_hello(&message, 1);
        add_record(&records, message.data, message.length);
        assert_int_equal(tls_parse_hello(records.data, records.length, &(struct tls_hello){0}),
                         PARSE_BAD);
    }
}

/* Gives the inspector one more byte each time that it asks. Returns its last word. */
static enum net_reason trickle(const char *stream, struct text *forwarded)
{
    const struct authority host = {.name = "a.test", .port = 80};
    struct inspector inspector = {.host = &host};
    for (size_t shown = 1; shown <= strlen(stream); shown++) {
        AUTO_TEXT struct text head = {0};
        struct inspection result = inspect(&inspector, stream, shown, &head);
        if (result.reason != REASON_RULE)
            return result.reason;
        text_add(forwarded, text_string(&head));
        text_add_n(forwarded, stream + result.replaced, result.cleared);
        stream += result.replaced + result.cleared;
        shown = result.replaced + result.cleared ? 0 : shown;
    }
    return REASON_RULE;
}

#define POST "POST / HTTP/1.1\r\nHost: a.test\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define NEIGHBOUR "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n"

static void a_body_is_no_request(void **state)
{
    (void)state;
    static const char stream[] = POST "Content-Length: 32\r\n\r\n" NEIGHBOUR CHUNKED
                                      "20;x=y\r\n" NEIGHBOUR "\r\n0\r\nSum: 1\r\n\r\n" POST "\r\n";
    AUTO_TEXT struct text forwarded = {0};
    assert_int_equal(trickle(stream, &forwarded), REASON_RULE);
    assert_string_equal(forwarded.data, stream);
}

static void chunks_are_cleared_together_up_to_a_bad_one(void **state)
{
    (void)state;
#define GOOD "1\r\na\r\n2\r\nbc\r\n"
    const struct authority host = {.name = "a.test", .port = 80};
    struct inspector inspector = {.host = &host, .stage = INSPECT_CHUNK_SIZE};
    struct text head = {0};
    assert_int_equal(inspect(&inspector, GOOD "z\r\n", strlen(GOOD) + 3, &head).cleared,
                     strlen(GOOD));
    assert_int_equal(inspect(&inspector, "z\r\n", 3, &head).reason, REASON_MALFORMED);
    static const char ended[] = GOOD "0\r\n\r\n" NEIGHBOUR;
    assert_int_equal(inspect(&inspector, ended, strlen(ended), &head).cleared, strlen(GOOD) + 5);
    assert_int_equal(inspector.stage, INSPECT_REQUEST);
}

static void no_request_can_be_smuggled(void **state)
{
    (void)state;
    static const char *const streams[] = {
        POST "\r\n" NEIGHBOUR,
        POST "Content-Length: 1\r\n\r\nx" NEIGHBOUR,
        POST "Content-Length: 32\r\nContent-Length: 0\r\n\r\n" NEIGHBOUR,
        POST "Content-Length: +32\r\n\r\n" NEIGHBOUR,
        POST "Content-Length: 18446744073709551648\r\n\r\n" NEIGHBOUR,
        POST "Content-Length : 32\r\n\r\n" NEIGHBOUR,
        POST "Content-Length: 37\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" NEIGHBOUR,
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n" NEIGHBOUR,
        POST "X: y\r\n Host: b.test\r\n\r\n",
        POST "X: y\rHost: b.test\r\n\r\n",
        CHUNKED "0\r\n\r\n" NEIGHBOUR,
        CHUNKED "1;\nx\r\n0\r\n\r\n" NEIGHBOUR,
        CHUNKED "1\r\nx" NEIGHBOUR,
        CHUNKED "0\r\nHost: b.test\r\n\r\n",
        "GET http://a.test@b.test/ HTTP/1.1\r\n\r\n",
        "GET @b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n",
        "CONNECT b.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        AUTO_TEXT struct text forwarded = {0};
        if (trickle(streams[i], &forwarded) == REASON_RULE ||
            strstr(text_string(&forwarded), "b.test") != NULL)
            fail_msg("this got through: %s", streams[i]);
    }
}

static void a_flood_of_names_displaces_none_of_the_policy(void **state)
{
    (void)state;
    struct net_rules rules = {0};
    struct error error;
    assert_int_equal(net_rules_add(&rules, "a.test", false, "", &error), 0);
    struct synthetic *names = synthetic_create(&rules);
    const ip_address listed = synthetic_address(names, "a.test");
    for (int i = 0; i < 300000; i++) {
        AUTO_FREE char *name = str_format("n%d.test", i);
        ip_address address = synthetic_address(names, name);
        assert_true(address > INSIDE_ADDRESS && synthetic_holds(address));
        assert_string_equal(synthetic_name(names, address), name);
    }
    assert_string_equal(synthetic_name(names, listed), "a.test");
    synthetic_free(names);
    net_rules_free(&rules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_have_one_canonical_form),
        cmocka_unit_test(a_bad_rule_is_refused_with_its_cause),
        cmocka_unit_test(addresses_are_judged_by_what_they_mean),
        cmocka_unit_test(names_and_ports_match_exactly),
        cmocka_unit_test(a_name_holds_only_plain_bytes),
        cmocka_unit_test(a_query_is_answered_in_its_own_words),
        cmocka_unit_test(a_hello_is_read_wherever_it_is_cut),
        cmocka_unit_test(a_hello_that_could_be_read_two_ways_is_bad),
        cmocka_unit_test(a_body_is_no_request),
        cmocka_unit_test(chunks_are_cleared_together_up_to_a_bad_one),
        cmocka_unit_test(no_request_can_be_smuggled),
        cmocka_unit_test(a_flood_of_names_displaces_none_of_the_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
