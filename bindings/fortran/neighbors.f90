! Neighbor lists. Part of cellfold.f90.
! SPDX-License-Identifier: MIT OR Apache-2.0
module cellfold_neighbor_lists
  use cellfold_base
  implicit none
  private

  ! Particle i has the neighbors indices(offsets(i):offsets(i + 1) - 1).
  type, public :: cellfold_neighbor_list
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int64_t), pointer, contiguous :: offsets(:) => null()
    integer(c_int32_t), pointer, contiguous :: indices(:) => null()
    ! These have an entry for each of the indices if they are kept, and are otherwise empty. Those of single-precision
    ! positions end in _f32. A vector is x(:, j) - x(:, i) + matmul(box vectors, image).
    integer(c_int32_t), pointer, contiguous :: images(:, :) => null(), pairs(:, :) => null()
    real(c_double), pointer, contiguous :: vectors(:, :) => null(), distances(:) => null()
    real(c_float), pointer, contiguous :: vectors_f32(:, :) => null(), distances_f32(:) => null()
    ! Whether the last build or update made new rows.
    logical :: rebuilt = .false.
  contains
    procedure :: create, reserve, destroy
    procedure, private :: build_f32, build_f64, update_f32, update_f64, is_stale_f32, is_stale_f64
    ! Only the first `owned_count` particles get rows, if it is given; the rest are ghosts.
    generic :: build => build_f32, build_f64
    ! Builds unless the skin still covers every move.
    generic :: update => update_f32, update_f64
    ! Whether an update would build. It changes nothing, so that MPI ranks can decide together.
    generic :: is_stale => is_stale_f32, is_stale_f64
  end type

contains

  subroutine create(self, context, cutoff, skin, half, sorted, keep_images, keep_vectors, keep_distances, keep_pairs, &
                    stat, errmsg)
    class(cellfold_neighbor_list), intent(inout) :: self
    type(cellfold_context), intent(in) :: context
    real(c_double), intent(in) :: cutoff
    real(c_double), intent(in), optional :: skin
    logical, intent(in), optional :: half, sorted, keep_images, keep_vectors, keep_distances, keep_pairs
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_neighbors_options) :: options
    call self%destroy()
    options = cellfold_neighbors_options(index_base=1, half=flag(half), sorted=flag(sorted), &
                                         keep_images=flag(keep_images), keep_vectors=flag(keep_vectors), &
                                         keep_distances=flag(keep_distances), keep_pairs=flag(keep_pairs))
    if (present(skin)) options%skin = skin
    call report(cellfold_neighbors_create(context%handle, cutoff, options, self%handle), stat, errmsg)
  end subroutine

  ! Fixes the room at `pair_count` entries, for positions of this `kind`. The result then never moves, and a build that
  ! finds more entries fails with CELLFOLD_ERROR_MEMORY. This empties the result.
  subroutine reserve(self, count, pair_count, kind, stat, errmsg)
    class(cellfold_neighbor_list), intent(inout) :: self
    integer, intent(in) :: count, kind
    integer(c_int64_t), intent(in) :: pair_count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: scalar
    if (refused(count >= 0 .and. pair_count >= 0, 'count or pair_count is negative', stat, errmsg)) return
    if (refused(kind == c_float .or. kind == c_double, 'kind must be real32 or real64', stat, errmsg)) return
    scalar = merge(CELLFOLD_F32, CELLFOLD_F64, kind == c_float)
    call report(cellfold_neighbors_reserve(self%handle, int(count, c_int64_t), scalar, pair_count), stat, errmsg)
    call point_at_result(self)
  end subroutine

  subroutine build_f32(self, x, box, owned_count, stat, errmsg)
    class(cellfold_neighbor_list), intent(inout) :: self
    real(c_float), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(in), optional :: owned_count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call find_pairs(self, .false., points_of(x), box, owned_count, stat, errmsg)
  end subroutine

  subroutine build_f64(self, x, box, owned_count, stat, errmsg)
    class(cellfold_neighbor_list), intent(inout) :: self
    real(c_double), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(in), optional :: owned_count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call find_pairs(self, .false., points_of(x), box, owned_count, stat, errmsg)
  end subroutine

  subroutine update_f32(self, x, box, owned_count, stat, errmsg)
    class(cellfold_neighbor_list), intent(inout) :: self
    real(c_float), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(in), optional :: owned_count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call find_pairs(self, .true., points_of(x), box, owned_count, stat, errmsg)
  end subroutine

  subroutine update_f64(self, x, box, owned_count, stat, errmsg)
    class(cellfold_neighbor_list), intent(inout) :: self
    real(c_double), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(in), optional :: owned_count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call find_pairs(self, .true., points_of(x), box, owned_count, stat, errmsg)
  end subroutine

  logical function is_stale_f32(self, x, box, owned_count, stat, errmsg)
    class(cellfold_neighbor_list), intent(in) :: self
    real(c_float), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(in), optional :: owned_count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    is_stale_f32 = would_build(self, points_of(x), box, owned_count, stat, errmsg)
  end function

  logical function is_stale_f64(self, x, box, owned_count, stat, errmsg)
    class(cellfold_neighbor_list), intent(in) :: self
    real(c_double), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(in), optional :: owned_count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    is_stale_f64 = would_build(self, points_of(x), box, owned_count, stat, errmsg)
  end function

  logical function would_build(self, points, box, owned_count, stat, errmsg)
    class(cellfold_neighbor_list), intent(in) :: self
    type(cellfold_points), intent(in) :: points
    type(cellfold_box), intent(in), optional :: box
    integer, intent(in), optional :: owned_count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: status, stale
    status = cellfold_neighbors_check(self%handle, points, box, sets_of(owned_count), stale)
    call report_counted(status, 'x', points%count, stat, errmsg)
    would_build = .true.
    if (status == CELLFOLD_OK) would_build = stale == 1
  end function

  type(cellfold_neighbors_sets) function sets_of(owned_count) result(sets)
    integer, intent(in), optional :: owned_count
    if (present(owned_count)) sets = cellfold_neighbors_sets(has_owned_count=1, owned_count=owned_count)
  end function

  subroutine find_pairs(self, may_keep, points, box, owned_count, stat, errmsg)
    class(cellfold_neighbor_list), intent(inout) :: self
    logical, intent(in) :: may_keep
    type(cellfold_points), intent(in) :: points
    type(cellfold_box), intent(in), optional :: box
    integer, intent(in), optional :: owned_count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: status, rebuilt
    rebuilt = 1
    if (may_keep) then
      status = cellfold_neighbors_update(self%handle, points, box, sets_of(owned_count), rebuilt)
    else
      status = cellfold_neighbors_build(self%handle, points, box, sets_of(owned_count))
    end if
    call report_counted(status, 'x', points%count, stat, errmsg)
    self%rebuilt = rebuilt == 1
    call point_at_result(self)
  end subroutine

  subroutine point_at_result(self)
    class(cellfold_neighbor_list), intent(inout) :: self
    type(cellfold_neighbors_view) :: view
    integer(c_int64_t) :: count, singles, doubles
    if (cellfold_neighbors_get_view(self%handle, view) /= CELLFOLD_OK) return
    count = view%pair_count
    singles = merge(count, 0_c_int64_t, view%scalar == CELLFOLD_F32)
    doubles = count - singles
    call c_f_pointer(view%offsets, self%offsets, [view%row_count + 1])
    call lend(view%indices, count, self%indices)
    call c_f_pointer(or_nothing(view%images), self%images, [3_c_int64_t, count_at(view%images, count)])
    call c_f_pointer(or_nothing(view%pairs), self%pairs, [2_c_int64_t, count_at(view%pairs, count)])
    call c_f_pointer(or_nothing(view%vectors), self%vectors, [3_c_int64_t, count_at(view%vectors, doubles)])
    call c_f_pointer(or_nothing(view%vectors), self%vectors_f32, [3_c_int64_t, count_at(view%vectors, singles)])
    call c_f_pointer(or_nothing(view%distances), self%distances, [count_at(view%distances, doubles)])
    call c_f_pointer(or_nothing(view%distances), self%distances_f32, [count_at(view%distances, singles)])
  end subroutine

  subroutine destroy(self)
    class(cellfold_neighbor_list), intent(inout) :: self
    call cellfold_neighbors_destroy(self%handle)
    self%handle = c_null_ptr
    nullify (self%offsets, self%indices, self%images, self%pairs, self%vectors, self%distances, self%vectors_f32, &
             self%distances_f32)
  end subroutine
end module
