! Linked lists of indices to arrays, and back. Part of cellfold.f90.
! SPDX-License-Identifier: MIT OR Apache-2.0
module cellfold_linked_lists
  use cellfold_base
  implicit none
  private

  ! List l is the nodes order(start(l):start(l + 1) - 1), from its head to its tail.
  type, public :: cellfold_flat_lists
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int32_t), pointer, contiguous :: start(:) => null(), order(:) => null()
    ! With `keep_lists` and `keep_ranks`: each node's list and its place there, or CELLFOLD_UNLISTED.
    integer(c_int32_t), pointer, contiguous :: list(:) => null(), rank(:) => null()
  contains
    procedure :: create, link, destroy
    procedure, private :: flatten_i32, flatten_i64
    ! `head` has any rank. Without it, every node that no link names is a head. `end` ends a list, and defaults to 0.
    generic :: flatten => flatten_i32, flatten_i64
  end type

contains

  subroutine create(self, context, keep_lists, keep_ranks, stat, errmsg)
    class(cellfold_flat_lists), intent(inout) :: self
    type(cellfold_context), intent(in) :: context
    logical, intent(in), optional :: keep_lists, keep_ranks
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_lists_options) :: options
    call self%destroy()
    options = cellfold_lists_options(keep_lists=flag(keep_lists), keep_ranks=flag(keep_ranks))
    call report(cellfold_lists_create(context%handle, options, self%handle), stat, errmsg)
  end subroutine

  ! The arrays are contiguous targets.
  type(cellfold_links) function links_of(scalar, next, head, end) result(links)
    integer(c_int32_t), intent(in) :: scalar
    type(*), intent(in), target :: next(:)
    type(*), intent(in), target, optional :: head(..)
    integer, intent(in), optional :: end
    links = cellfold_links(scalar=scalar, count=checked(size(next, kind=c_int64_t)), index_base=1)
    links%next = c_loc(next)
    if (present(end)) links%end = end
    if (.not. present(head)) return
    links%heads = or_nothing(c_loc(head))
    links%list_count = size(head, kind=c_int64_t)
  end function

  subroutine flatten_i32(self, next, head, end, stat, errmsg)
    class(cellfold_flat_lists), intent(inout) :: self
    integer(c_int32_t), intent(in), target, contiguous :: next(:)
    integer(c_int32_t), intent(in), target, contiguous, optional :: head(..)
    integer, intent(in), optional :: end
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call flatten_links(self, links_of(CELLFOLD_I32, next, head, end), stat, errmsg)
  end subroutine

  subroutine flatten_i64(self, next, head, end, stat, errmsg)
    class(cellfold_flat_lists), intent(inout) :: self
    integer(c_int64_t), intent(in), target, contiguous :: next(:)
    integer(c_int64_t), intent(in), target, contiguous, optional :: head(..)
    integer, intent(in), optional :: end
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call flatten_links(self, links_of(CELLFOLD_I64, next, head, end), stat, errmsg)
  end subroutine

  subroutine flatten_links(self, links, stat, errmsg)
    class(cellfold_flat_lists), intent(inout) :: self
    type(cellfold_links), intent(in) :: links
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_lists_view) :: view
    integer(c_int64_t) :: list_count, listed_count
    call report_counted(cellfold_lists_flatten(self%handle, links), 'next', links%count, stat, errmsg)
    if (cellfold_lists_get_view(self%handle, view) /= CELLFOLD_OK) return
    if (cellfold_lists_get_counts(self%handle, list_count, listed_count) /= CELLFOLD_OK) return
    call lend(view%start, list_count + 1, self%start)
    call lend(view%order, listed_count, self%order)
    call lend(view%list, view%count, self%list)
    call lend(view%rank, view%count, self%rank)
  end subroutine

  ! Writes `head`, and `next` of the nodes in `order`. A cell list's start and index fit too.
  subroutine link(self, start, order, next, head, end, stat, errmsg)
    class(cellfold_flat_lists), intent(inout) :: self
    integer(c_int32_t), intent(in), target, contiguous :: start(:), order(:)
    integer(c_int32_t), intent(inout), target, contiguous :: next(:), head(..)
    integer, intent(in), optional :: end
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (refused(size(start) == size(head) + 1, 'start must have one entry more than head', stat, errmsg)) return
    call report(cellfold_lists_link(self%handle, c_loc(start), c_loc(order), size(order, kind=c_int64_t), &
                                    links_of(CELLFOLD_I32, next, head, end)), stat, errmsg)
  end subroutine

  subroutine destroy(self)
    class(cellfold_flat_lists), intent(inout) :: self
    call cellfold_lists_destroy(self%handle)
    self%handle = c_null_ptr
    nullify (self%start, self%order, self%list, self%rank)
  end subroutine
end module
