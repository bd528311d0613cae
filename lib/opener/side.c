#include "opener/side.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/param.h>

#include "net/sockets.h"

enum {
    READ_SIZE = 96 << 10
};

static int bio_read(BIO *bio, char *bytes, int room)
{
    struct side *side = BIO_get_data(bio);
    const size_t length = MIN((size_t)room, side->arrived.left);
    BIO_clear_retry_flags(bio);
    if (length == 0) {
        BIO_set_retry_read(bio);
        return -1;
    }
    memcpy(bytes, cursor_take(&side->arrived, length), length);
    return (int)length;
}

static int bio_write(BIO *bio, const char *bytes, int length)
{
    text_add_n(&((struct side *)BIO_get_data(bio))->unsent, bytes, (size_t)length);
    return length;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static const BIO_METHOD *bio_method(void)
{
    static BIO_METHOD *method;
    if (method == NULL &&
        ((method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "side")) == NULL ||
         BIO_meth_set_read(method, bio_read) != 1 || BIO_meth_set_write(method, bio_write) != 1 ||
         BIO_meth_set_ctrl(method, bio_control) != 1))
        out_of_memory();
    return method;
}

static void note_failure(struct side *side)
{
    side->failure = ERR_peek_error() ?: ERR_PACK(ERR_LIB_SSL, 0, ERR_R_INTERNAL_ERROR);
    side->has_ended = side->was_reset = true;
    ERR_clear_error();
}

void side_feed(struct side *side, const void *bytes, size_t length, struct text *plain)
{
    side->received += length;
    if (side->tls == NULL) {
        text_add_n(plain, bytes, length);
        return;
    }
    side->arrived = cursor_over(bytes, length);
    /* OpenSSL may hold all but the last byte of a record from before. */
    size_t filled = plain->length;
    text_extend(plain, length + SSL3_RT_MAX_PLAIN_LENGTH);
    size_t got;
    int result;
    do {
        result = SSL_read_ex(side->tls, plain->data + filled, plain->length - filled, &got);
        filled += result == 1 ? got : 0;
    } while (result == 1 && side->arrived.left > 0);
    const int code = SSL_get_error(side->tls, result);
    text_truncate(plain, filled);
    text_drop(plain, 0);
    side->arrived = (struct cursor){0};
    if (code == SSL_ERROR_ZERO_RETURN)
        side->has_ended = true;
    else if (code != SSL_ERROR_NONE && code != SSL_ERROR_WANT_READ)
        note_failure(side);
}

bool side_use_tls(struct side *side, SSL *tls)
{
    side->tls = tls;
    BIO *bio = tls ? BIO_new(bio_method()) : NULL;
    if (bio == NULL)
        return false;
    BIO_set_data(bio, side);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls, bio, bio);
    return SSL_is_server(tls) || SSL_get_error(tls, SSL_do_handshake(tls)) == SSL_ERROR_WANT_READ;
}

bool side_is_ready(const struct side *side)
{
    return side->tls == NULL || (side->failure == 0 && SSL_is_init_finished(side->tls));
}

void side_note(struct side *side, uint32_t events)
{
    side->readable |= (events & (EPOLLIN | EPOLLERR | EPOLLHUP)) != 0;
    side->writable |= (events & (EPOLLOUT | EPOLLERR | EPOLLHUP)) != 0;
    side->hung_up |= (events & (EPOLLRDHUP | EPOLLERR | EPOLLHUP)) != 0;
}

bool side_receive(struct side *side, struct text *plain)
{
    static uint8_t bytes[READ_SIZE];
    if (!side->readable || side->has_ended)
        return false;
    const ssize_t length = recv(side->watcher.fd, bytes, sizeof(bytes), 0);
    /* After a short read, epoll will tell of any more. */
    side->readable = length == sizeof(bytes) || (length > 0 && side->hung_up);
    if (length > 0) {
        side_feed(side, bytes, (size_t)length, plain);
    } else if (length == 0 || errno != EAGAIN) {
        side->has_ended = true;
        side->was_reset = length < 0;
    }
    return length > 0 || side->has_ended;
}

bool side_send(struct side *side, struct text *plain)
{
    size_t written;
    if (plain->length > 0 && !side->is_deaf && side->tls == NULL)
        text_add_n(&side->unsent, plain->data, plain->length);
    else if (plain->length > 0 && !side->is_deaf)
        side->is_deaf =
            side->failure || SSL_write_ex(side->tls, plain->data, plain->length, &written) != 1;
    text_free(plain);
    if (side->is_deaf)
        text_free(&side->unsent);
    if (side->unsent.length == 0 || !side->writable)
        return false;
    const ssize_t sent =
        send(side->watcher.fd, side->unsent.data, side->unsent.length, MSG_NOSIGNAL);
    side->is_deaf = sent < 0 && errno != EAGAIN;
    side->writable = sent == (ssize_t)side->unsent.length;
    text_drop(&side->unsent, side->is_deaf ? SIZE_MAX : sent > 0 ? (size_t)sent : 0);
    return sent > 0 || side->is_deaf;
}

void side_shut(struct side *side)
{
    if (side->tls != NULL && side_is_ready(side) &&
        !(SSL_get_shutdown(side->tls) & SSL_SENT_SHUTDOWN))
        SSL_shutdown(side->tls);
    ERR_clear_error();
    side_send(side, &(struct text){0});
    if (side->unsent.length == 0 && !side->is_shut) {
        shutdown(side->watcher.fd, SHUT_WR);
        side->is_shut = true;
    }
}

void side_close(struct side *side, bool reset)
{
    SSL_free(side->tls);
    side->tls = NULL;
    text_free(&side->unsent);
    if (reset)
        socket_abort(&side->watcher.fd);
    cleanup_close(&side->watcher.fd);
    side->watcher.fd = -1;
}
