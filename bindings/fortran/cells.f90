! Cell lists. Part of cellfold.f90.
! SPDX-License-Identifier: MIT OR Apache-2.0
module cellfold_cell_lists
  use cellfold_base
  implicit none
  private

  ! Slot s holds the particles index(start(s):start(s + 1) - 1). With `cell_counts`, cell (i, j, k) has slot
  ! i + nx * (j - 1 + ny * (k - 1)). With only a width, distant cells may share a slot.
  type, public :: cellfold_cell_list
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int32_t), pointer, contiguous :: start(:) => null(), index(:) => null()
    ! With `keep_slots`, each particle's slot.
    integer(c_int32_t), pointer, contiguous :: slot(:) => null()
  contains
    procedure :: create, destroy
    procedure, private :: build_f32, build_f64
    generic :: build => build_f32, build_f64
  end type

contains

  ! Give `width`, the least width of a cell, or `cell_counts` along each axis.
  subroutine create(self, context, width, cell_counts, keep_slots, stat, errmsg)
    class(cellfold_cell_list), intent(inout) :: self
    type(cellfold_context), intent(in) :: context
    real(c_double), intent(in), optional :: width
    integer, intent(in), optional :: cell_counts(:)
    logical, intent(in), optional :: keep_slots
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_cells_options) :: options
    real(c_double) :: least
    call self%destroy()
    options = cellfold_cells_options(index_base=1, keep_slots=flag(keep_slots))
    least = 0
    if (present(width)) least = width
    if (present(cell_counts)) then
      if (refused(size(cell_counts) <= 3 .and. all(cell_counts > 0), 'cell_counts must be up to 3 positive numbers', &
                  stat, errmsg)) return
      options%cell_counts(:size(cell_counts)) = int(cell_counts, c_int32_t)
    end if
    call report(cellfold_cells_create(context%handle, least, options, self%handle), stat, errmsg)
  end subroutine

  subroutine build_f32(self, x, box, stat, errmsg)
    class(cellfold_cell_list), intent(inout) :: self
    real(c_float), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call build_points(self, points_of(x), box, stat, errmsg)
  end subroutine

  subroutine build_f64(self, x, box, stat, errmsg)
    class(cellfold_cell_list), intent(inout) :: self
    real(c_double), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call build_points(self, points_of(x), box, stat, errmsg)
  end subroutine

  subroutine build_points(self, points, box, stat, errmsg)
    class(cellfold_cell_list), intent(inout) :: self
    type(cellfold_points), intent(in) :: points
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_cells_view) :: view
    call report_counted(cellfold_cells_build(self%handle, points, box), 'x', points%count, stat, errmsg)
    if (cellfold_cells_get_view(self%handle, view) /= CELLFOLD_OK) return
    call lend(view%start, view%slot_count + 1_c_int64_t, self%start)
    call lend(view%index, int(view%count, c_int64_t), self%index)
    call lend(view%slot, int(view%count, c_int64_t), self%slot)
  end subroutine

  subroutine destroy(self)
    class(cellfold_cell_list), intent(inout) :: self
    call cellfold_cells_destroy(self%handle)
    self%handle = c_null_ptr
    nullify (self%start, self%index, self%slot)
  end subroutine
end module
