/* Preloaded into the mpirun of `th --nproc`, and not into its ranks. Open MPI binds the socket for
 * its daemons to every address, even when a job has none, and no setting changes that: those for
 * interfaces choose only the addresses that it announces. This `bind` takes the place of libc's. */
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

/* It has a name of its own in C, since libc declares `bind` with a type that varies. */
__attribute__((visibility("default"))) int THD_bindToLoopback(int socket,
                                                              const struct sockaddr *address,
                                                              socklen_t length) __asm__("bind");

int THD_bindToLoopback(int socket, const struct sockaddr *address, socklen_t length) {
  if (length >= sizeof(struct sockaddr_in) && address->sa_family == AF_INET) {
    struct sockaddr_in local = *(const struct sockaddr_in *)address;
    local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return (int)syscall(SYS_bind, socket, &local, sizeof local);
  }
  if (length >= sizeof(struct sockaddr_in6) && address->sa_family == AF_INET6) {
    struct sockaddr_in6 local = *(const struct sockaddr_in6 *)address;
    local.sin6_addr = in6addr_loopback;
    return (int)syscall(SYS_bind, socket, &local, sizeof local);
  }
  return (int)syscall(SYS_bind, socket, address, length);
}
