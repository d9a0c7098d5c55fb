// host-shape SHAPE COMMAND...: runs the command on a host that lacks what SHAPE lacks.
// The "fake-*" shapes make one confinement call succeed without effect, which takes that layer away.

#include <sched.h>
#include <seccomp.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

namespace {

void require(bool succeeded, const char* what) {
  if (succeeded) return;
  std::fprintf(stderr, "host-shape: %s failed\n", what);
  std::exit(99);
}

void answer(scmp_filter_ctx filter, unsigned action, std::initializer_list<const char*> calls) {
  for (const char* call : calls)
    require(seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(call), 0) == 0, call);
}

void refuse_mounts(scmp_filter_ctx filter, unsigned error) {
  answer(filter, SCMP_ACT_ERRNO(error),
         {"mount", "umount2", "pivot_root", "mount_setattr", "open_tree", "move_mount", "fsopen", "fsmount"});
}

void act_as_container(scmp_filter_ctx filter) {
  refuse_mounts(filter, EPERM);
  answer(filter, SCMP_ACT_ERRNO(EPERM), {"unshare", "setns", "pidfd_getfd", "kcmp"});
  answer(filter, SCMP_ACT_ERRNO(ENOSYS), {"clone3"});
  for (const scmp_datum_t flag : {CLONE_NEWUSER, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWNET, CLONE_NEWIPC}) {
    const scmp_arg_cmp has_flag{0, SCMP_CMP_MASKED_EQ, flag, flag};
    require(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1, &has_flag) == 0, "clone");
  }
}

}  // namespace

int main(int argc, char** argv) {
  require(argc > 2, "usage: host-shape SHAPE COMMAND...;");
  const std::string_view shape = argv[1];
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  if (shape == "no-userns") {
    refuse_mounts(filter, EACCES);
  } else if (shape == "container") {
    act_as_container(filter);
  } else if (shape == "no-listener") {
    answer(filter, SCMP_ACT_NOTIFY, {"acct"});
  } else if (shape == "fake-landlock") {
    answer(filter, SCMP_ACT_ERRNO(0), {"landlock_restrict_self"});
  } else if (shape == "fake-grants") {
    answer(filter, SCMP_ACT_ERRNO(0), {"landlock_add_rule"});
  } else if (shape == "fake-seccomp") {
    answer(filter, SCMP_ACT_ERRNO(0), {"seccomp"});
  } else if (shape == "fake-capabilities") {
    answer(filter, SCMP_ACT_ERRNO(0), {"capset"});
  } else {
    require(shape == "full", "naming a known shape");
  }
  if (shape != "full") require(seccomp_load(filter) == 0, "seccomp_load");
  if (shape == "no-listener") {
    // The listener must stay open in a process that closes none of its descriptors.
    int ends[2];
    require(pipe(ends) == 0, "pipe");
    if (fork() == 0) {
      for (const int fd : {0, 1, 2, ends[1]}) close(fd);
      char byte = 0;
      _exit(static_cast<int>(read(ends[0], &byte, 1)));
    }
    close(ends[0]);
  }
  execvp(argv[2], argv + 2);
  require(false, "exec");
}
