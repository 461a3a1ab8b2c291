! Errors, contexts, positions and boxes. Part of cellfold.f90.
! SPDX-License-Identifier: MIT OR Apache-2.0
module cellfold_base
  use cellfold_c
  !$ use omp_lib, only: omp_get_max_threads
  implicit none

  ! The threads that work runs on. Objects made from it keep working after it is destroyed.
  type :: cellfold_context
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: create => create_context
    procedure :: destroy => destroy_context
  end type

  ! From lengths(2 or 3), or from vectors(3, 3) with a vector a column. `periodic` is one flag, or one for each axis.
  interface cellfold_make_box
    module procedure box_of_lengths, box_of_vectors
  end interface

  interface points_of
    module procedure points_of_f32, points_of_f64
  end interface

  ! Counts that the library refuses.
  integer(c_int64_t), parameter, private :: WRONG_SHAPE = -1, TOO_MANY = -2

  ! What arrays of no elements point at.
  integer(c_int64_t), target, private :: nothing(1)

contains

  ! The message of this thread's last failed call of the C API.
  function cellfold_message() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: text(:)
    integer :: length
    call c_f_pointer(cellfold_last_error(), text, [huge(length)])
    length = 0
    do while (text(length + 1) /= c_null_char)
      length = length + 1
    end do
    message = transfer(text(:length), repeat(' ', length))
  end function

  ! Ends a call as Fortran's own statements do. The message is the library's unless one is given.
  subroutine report(status, stat, errmsg, message)
    integer(c_int32_t), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(*), intent(in), optional :: message
    character(:), allocatable :: text
    if (present(stat)) stat = status
    if (status == CELLFOLD_OK) return
    text = cellfold_message()
    if (present(message)) text = message
    if (present(errmsg)) errmsg = text
    if (.not. present(stat)) error stop 'cellfold: '//text
  end subroutine

  ! Reports a bad argument unless the condition holds.
  logical function refused(holds, message, stat, errmsg)
    logical, intent(in) :: holds
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    refused = .not. holds
    call report(merge(CELLFOLD_OK, CELLFOLD_ERROR_ARGUMENT, holds), stat, errmsg, message)
  end function

  ! As `report`, for a call that was given this count. The library has refused a bad one, and emptied its result.
  subroutine report_counted(status, name, count, stat, errmsg)
    integer(c_int32_t), intent(in) :: status
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in) :: count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    select case (count)
    case (WRONG_SHAPE)
      call report(CELLFOLD_ERROR_ARGUMENT, stat, errmsg, name//' must have the shape (3, n) or (2, n)')
    case (TOO_MANY)
      call report(CELLFOLD_ERROR_LIMIT, stat, errmsg, name//' is past the limit of 2147483646 elements')
    case default
      call report(status, stat, errmsg)
    end select
  end subroutine

  ! Indices are signed here, and the last offset is one more than the count.
  integer(c_int64_t) function checked(count)
    integer(c_int64_t), intent(in) :: count
    checked = merge(count, TOO_MANY, count < huge(0_c_int32_t))
  end function

  integer(c_int32_t) function flag(given)
    logical, intent(in), optional :: given
    flag = 0
    if (present(given)) flag = merge(1, 0, given)
  end function

  ! Points at an array of the library's. One that is absent is empty.
  subroutine lend(first, count, array)
    type(c_ptr), intent(in) :: first
    integer(c_int64_t), intent(in) :: count
    integer(c_int32_t), pointer, contiguous, intent(out) :: array(:)
    call c_f_pointer(or_nothing(first), array, [count_at(first, count)])
  end subroutine

  type(c_ptr) function or_nothing(first)
    type(c_ptr), intent(in) :: first
    or_nothing = first
    if (.not. c_associated(first)) or_nothing = c_loc(nothing)
  end function

  integer(c_int64_t) function count_at(first, count)
    type(c_ptr), intent(in) :: first
    integer(c_int64_t), intent(in) :: count
    count_at = merge(count, 0_c_int64_t, c_associated(first))
  end function

  ! `threads` defaults to 1. With `openmp` the work runs on your OpenMP threads, and `threads` defaults to all of them.
  subroutine create_context(self, threads, openmp, stat, errmsg)
    class(cellfold_context), intent(inout) :: self
    integer, intent(in), optional :: threads
    logical, intent(in), optional :: openmp
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: count, status
    call self%destroy()
    count = 1
    if (flag(openmp) == 1) then
      count = 0
      !$ count = omp_get_max_threads()
      if (refused(count > 0, 'openmp is true, but cellfold.f90 was compiled without OpenMP', stat, errmsg)) return
    end if
    if (present(threads)) count = int(threads, c_int32_t)
    if (refused(count >= 0, 'threads is negative', stat, errmsg)) return
    status = cellfold_context_create_cpu(count, self%handle)
    if (status == CELLFOLD_OK .and. flag(openmp) == 1) &
      status = cellfold_context_set_threads(self%handle, count, c_funloc(run_on_openmp), c_null_ptr)
    call report(status, stat, errmsg)
  end subroutine

  recursive subroutine run_on_openmp(user, count, task, data) bind(c, name='')
    type(c_ptr), value :: user, data
    integer(c_size_t), value :: count
    type(c_funptr), value :: task
    procedure(cellfold_task), pointer :: run
    integer(c_size_t) :: i
    user = c_null_ptr  ! unused, which would be a warning
    call c_f_procpointer(task, run)
    !$omp parallel do schedule(dynamic, 1)
    do i = 0, count - 1
      call run(i, data)
    end do
  end subroutine

  subroutine destroy_context(self)
    class(cellfold_context), intent(inout) :: self
    call cellfold_context_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  type(cellfold_box) function box_of_lengths(lengths, periodic, origin) result(box)
    real(c_double), intent(in) :: lengths(:)
    logical, intent(in) :: periodic(..)
    real(c_double), intent(in), optional :: origin(:)
    real(c_double) :: vectors(size(lengths), size(lengths))
    integer :: axis
    vectors = 0
    do axis = 1, size(lengths)
      vectors(axis, axis) = lengths(axis)
    end do
    box = box_of_vectors(vectors, periodic, origin)
  end function

  type(cellfold_box) function box_of_vectors(vectors, periodic, origin) result(box)
    real(c_double), intent(in) :: vectors(:, :)
    logical, intent(in) :: periodic(..)
    real(c_double), intent(in), optional :: origin(:)
    integer :: axes
    axes = size(vectors, 1)
    if (refused(axes == size(vectors, 2) .and. any(axes == [2, 3]), 'lengths or vectors must have 2 or 3 axes')) return
    box%vectors(:axes, :axes) = vectors
    if (refused(rank(periodic) == 0 .or. (rank(periodic) == 1 .and. size(periodic) == axes), &
                'periodic must be one flag, or one for each axis')) return
    select rank (periodic)
    rank (0)
      box%periodic(:axes) = merge(1, 0, periodic)
    rank (1)
      box%periodic(:axes) = merge(1, 0, periodic)
    end select
    if (.not. present(origin)) return
    if (refused(size(origin) == axes, 'origin must have an entry for each axis')) return
    box%origin(:axes) = origin
  end function

  ! These read a section where it lies, whatever its strides. `wide` is for a call whose indices have 64 bits.
  type(cellfold_points) function points_of_f32(x, wide) result(points)
    real(c_float), intent(in), target :: x(:, :)
    logical, intent(in), optional :: wide
    points = points_shaped(CELLFOLD_F32, shape(x, c_int64_t), wide)
    if (points%count > 0) call place(points, size(x, 1), c_loc(x(1, 1)), c_loc(x(2, 1)), c_loc(x(size(x, 1), 1)), &
                                     c_loc(x(1, min(2_c_int64_t, points%count))))
  end function

  type(cellfold_points) function points_of_f64(x, wide) result(points)
    real(c_double), intent(in), target :: x(:, :)
    logical, intent(in), optional :: wide
    points = points_shaped(CELLFOLD_F64, shape(x, c_int64_t), wide)
    if (points%count > 0) call place(points, size(x, 1), c_loc(x(1, 1)), c_loc(x(2, 1)), c_loc(x(size(x, 1), 1)), &
                                     c_loc(x(1, min(2_c_int64_t, points%count))))
  end function

  type(cellfold_points) function points_shaped(scalar, extents, wide) result(points)
    integer(c_int32_t), intent(in) :: scalar
    integer(c_int64_t), intent(in) :: extents(2)
    logical, intent(in), optional :: wide
    points%scalar = scalar
    points%count = merge(extents(2), checked(extents(2)), flag(wide) == 1)
    if (extents(1) /= 2 .and. extents(1) /= 3) points%count = WRONG_SHAPE
  end function

  subroutine place(points, axes, x, y, z, second_x)
    type(cellfold_points), intent(inout) :: points
    integer, intent(in) :: axes
    type(c_ptr), intent(in) :: x, y, z, second_x
    points%x = x
    points%y = y
    if (axes == 3) points%z = z
    points%stride = transfer(second_x, 0_c_intptr_t) - transfer(x, 0_c_intptr_t)
  end subroutine
end module
