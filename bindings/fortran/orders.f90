! Hilbert orders and sorts. Part of cellfold.f90.
! SPDX-License-Identifier: MIT OR Apache-2.0
module cellfold_orders
  use cellfold_base
  implicit none
  private

  ! x = x(:, order) puts particles along the curve, and particle i then has the number inverse(i).
  type, public :: cellfold_hilbert_order
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int32_t), pointer, contiguous :: order(:) => null(), inverse(:) => null()
  contains
    procedure :: create => create_hilbert
    procedure :: destroy => destroy_hilbert
    procedure, private :: build_f32, build_f64
    generic :: build => build_f32, build_f64
  end type

  type, public :: cellfold_sorter
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: create => create_sorter
    procedure :: destroy => destroy_sorter
    procedure, private :: sort_i32, sort_i64, sort_f32, sort_f64
    ! A stable sort in place; values = values(order) then follows the keys. With `offsets`, each segment
    ! keys(offsets(s):offsets(s + 1) - 1) is sorted on its own.
    generic :: sort => sort_i32, sort_i64, sort_f32, sort_f64
  end type

contains

  subroutine create_hilbert(self, context, keep_inverse, stat, errmsg)
    class(cellfold_hilbert_order), intent(inout) :: self
    type(cellfold_context), intent(in) :: context
    logical, intent(in), optional :: keep_inverse
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_hilbert_options) :: options
    call self%destroy()
    options = cellfold_hilbert_options(index_base=1, keep_inverse=flag(keep_inverse))
    call report(cellfold_hilbert_create(context%handle, options, self%handle), stat, errmsg)
  end subroutine

  subroutine build_f32(self, x, box, stat, errmsg)
    class(cellfold_hilbert_order), intent(inout) :: self
    real(c_float), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call order_points(self, points_of(x), box, stat, errmsg)
  end subroutine

  subroutine build_f64(self, x, box, stat, errmsg)
    class(cellfold_hilbert_order), intent(inout) :: self
    real(c_double), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call order_points(self, points_of(x), box, stat, errmsg)
  end subroutine

  subroutine order_points(self, points, box, stat, errmsg)
    class(cellfold_hilbert_order), intent(inout) :: self
    type(cellfold_points), intent(in) :: points
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_hilbert_view) :: view
    call report_counted(cellfold_hilbert_build(self%handle, points, box), 'x', points%count, stat, errmsg)
    if (cellfold_hilbert_get_view(self%handle, view) /= CELLFOLD_OK) return
    call lend(view%order, int(view%count, c_int64_t), self%order)
    call lend(view%inverse, int(view%count, c_int64_t), self%inverse)
  end subroutine

  subroutine destroy_hilbert(self)
    class(cellfold_hilbert_order), intent(inout) :: self
    call cellfold_hilbert_destroy(self%handle)
    self%handle = c_null_ptr
    nullify (self%order, self%inverse)
  end subroutine

  subroutine create_sorter(self, context, stat, errmsg)
    class(cellfold_sorter), intent(inout) :: self
    type(cellfold_context), intent(in) :: context
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%destroy()
    call report(cellfold_sorter_create(context%handle, self%handle), stat, errmsg)
  end subroutine

  subroutine sort_i32(self, keys, order, offsets, descending, stat, errmsg)
    class(cellfold_sorter), intent(inout) :: self
    integer(c_int32_t), intent(inout), target, contiguous :: keys(:)
    integer(c_int32_t), intent(out), target, contiguous, optional :: order(:)
    integer(c_int32_t), intent(in), target, contiguous, optional :: offsets(:)
    logical, intent(in), optional :: descending
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call sort_keys(self, CELLFOLD_I32, c_loc(keys), size(keys, 1, c_int64_t), order, offsets, descending, stat, errmsg)
  end subroutine

  subroutine sort_i64(self, keys, order, offsets, descending, stat, errmsg)
    class(cellfold_sorter), intent(inout) :: self
    integer(c_int64_t), intent(inout), target, contiguous :: keys(:)
    integer(c_int32_t), intent(out), target, contiguous, optional :: order(:)
    integer(c_int32_t), intent(in), target, contiguous, optional :: offsets(:)
    logical, intent(in), optional :: descending
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call sort_keys(self, CELLFOLD_I64, c_loc(keys), size(keys, 1, c_int64_t), order, offsets, descending, stat, errmsg)
  end subroutine

  subroutine sort_f32(self, keys, order, offsets, descending, stat, errmsg)
    class(cellfold_sorter), intent(inout) :: self
    real(c_float), intent(inout), target, contiguous :: keys(:)
    integer(c_int32_t), intent(out), target, contiguous, optional :: order(:)
    integer(c_int32_t), intent(in), target, contiguous, optional :: offsets(:)
    logical, intent(in), optional :: descending
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call sort_keys(self, CELLFOLD_F32, c_loc(keys), size(keys, 1, c_int64_t), order, offsets, descending, stat, errmsg)
  end subroutine

  subroutine sort_f64(self, keys, order, offsets, descending, stat, errmsg)
    class(cellfold_sorter), intent(inout) :: self
    real(c_double), intent(inout), target, contiguous :: keys(:)
    integer(c_int32_t), intent(out), target, contiguous, optional :: order(:)
    integer(c_int32_t), intent(in), target, contiguous, optional :: offsets(:)
    logical, intent(in), optional :: descending
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call sort_keys(self, CELLFOLD_F64, c_loc(keys), size(keys, 1, c_int64_t), order, offsets, descending, stat, errmsg)
  end subroutine

  subroutine sort_keys(self, key_type, keys, count, order, offsets, descending, stat, errmsg)
    class(cellfold_sorter), intent(inout) :: self
    integer(c_int32_t), intent(in) :: key_type
    type(c_ptr), value :: keys
    integer(c_int64_t), intent(in) :: count
    integer(c_int32_t), intent(out), target, contiguous, optional :: order(:)
    integer(c_int32_t), intent(in), target, contiguous, optional :: offsets(:)
    logical, intent(in), optional :: descending
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_sort) :: job
    type(cellfold_segments), allocatable :: segments
    job = cellfold_sort(key_type=key_type, count=count, keys=keys, sorted_keys=keys, descending=flag(descending), &
                        index_base=1)
    if (present(order)) then
      job%count = checked(count)
      if (refused(size(order, kind=c_int64_t) == count, 'order must be as long as keys', stat, errmsg)) return
      job%order = c_loc(order)
    end if
    if (present(offsets)) &
      segments = cellfold_segments(offset_type=CELLFOLD_I32, count=max(size(offsets) - 1, 0), offsets=c_loc(offsets))
    call report_counted(cellfold_sorter_sort(self%handle, job, segments), 'order', job%count, stat, errmsg)
  end subroutine

  subroutine destroy_sorter(self)
    class(cellfold_sorter), intent(inout) :: self
    call cellfold_sorter_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine
end module
