! Spreads particles over MPI ranks. Compile it after cellfold.f90, and link cellfold_mpi.c too.
! SPDX-License-Identifier: MIT OR Apache-2.0
module cellfold_mpi
  use cellfold_base
  implicit none
  private
  public :: cellfold_per_particle

  ! Every call is collective, and fails on all ranks or on none.
  type, public :: cellfold_domain
    type(c_ptr) :: handle = c_null_ptr
    ! The owned particles come first, and then the halo. The next migrate or exchange needs arrays of `capacity`.
    integer :: owned_count = 0, halo_count = 0, capacity = 0
  contains
    procedure :: create, destroy
    procedure, private :: balance_f32, balance_f64, assign_f32, assign_f64, find_halo_f32, find_halo_f64
    procedure, private :: migrate_f32, migrate_f64, exchange_f32, exchange_f64
    ! These plan, and take the owned particles alone: x(:, :owned_count).
    generic :: balance => balance_f32, balance_f64
    generic :: assign => assign_f32, assign_f64
    generic :: find_halo => find_halo_f32, find_halo_f64
    ! These move, and take whole arrays.
    generic :: migrate => migrate_f32, migrate_f64
    generic :: exchange => exchange_f32, exchange_f64
  end type

  type, public :: cellfold_particle_array
    private
    type(cellfold_domain_array) :: raw
    integer(c_int64_t) :: capacity = 0
  end type

  ! Names an array that moves with the particles: a contiguous target, whose last dimension is the particle.
  interface cellfold_per_particle
    module procedure array_of_i32, array_of_i64, array_of_f32, array_of_f64
  end interface

  interface
    integer(c_int32_t) function cellfold_domain_create_fortran(context, comm, domain) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: comm
      type(c_ptr), intent(out) :: domain
    end function
  end interface

contains

  ! With mpi_f08, pass comm%mpi_val.
  subroutine create(self, context, comm, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    type(cellfold_context), intent(in) :: context
    integer, intent(in) :: comm
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%destroy()
    call report(cellfold_domain_create_fortran(context%handle, int(comm, c_int), self%handle), stat, errmsg)
  end subroutine

  subroutine destroy(self)
    class(cellfold_domain), intent(inout) :: self
    call cellfold_domain_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  subroutine balance_f32(self, x, box, weights, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    real(c_float), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    real(c_double), intent(in), target, contiguous, optional :: weights(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call balance_points(self, points_of(x), box, weights, stat, errmsg)
  end subroutine

  subroutine balance_f64(self, x, box, weights, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    real(c_double), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    real(c_double), intent(in), target, contiguous, optional :: weights(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call balance_points(self, points_of(x), box, weights, stat, errmsg)
  end subroutine

  subroutine assign_f32(self, x, box, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    real(c_float), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(self, cellfold_domain_assign(self%handle, points_of(x), box), points_of(x), stat, errmsg)
  end subroutine

  subroutine assign_f64(self, x, box, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    real(c_double), intent(in), target :: x(:, :)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(self, cellfold_domain_assign(self%handle, points_of(x), box), points_of(x), stat, errmsg)
  end subroutine

  subroutine find_halo_f32(self, x, width, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    real(c_float), intent(in), target :: x(:, :)
    real(c_double), intent(in) :: width
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(self, cellfold_domain_find_halo(self%handle, points_of(x), width), points_of(x), stat, errmsg)
  end subroutine

  subroutine find_halo_f64(self, x, width, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    real(c_double), intent(in), target :: x(:, :)
    real(c_double), intent(in) :: width
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(self, cellfold_domain_find_halo(self%handle, points_of(x), width), points_of(x), stat, errmsg)
  end subroutine

  subroutine migrate_f32(self, x, arrays, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    real(c_float), intent(inout), target :: x(:, :)
    type(cellfold_particle_array), intent(in), target, optional :: arrays(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call move(self, .true., points_of(x), arrays, stat=stat, errmsg=errmsg)
  end subroutine

  subroutine migrate_f64(self, x, arrays, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    real(c_double), intent(inout), target :: x(:, :)
    type(cellfold_particle_array), intent(in), target, optional :: arrays(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call move(self, .true., points_of(x), arrays, stat=stat, errmsg=errmsg)
  end subroutine

  subroutine exchange_f32(self, x, arrays, box, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    real(c_float), intent(inout), target :: x(:, :)
    type(cellfold_particle_array), intent(in), target, optional :: arrays(:)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call move(self, .false., points_of(x), arrays, box, stat, errmsg)
  end subroutine

  subroutine exchange_f64(self, x, arrays, box, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    real(c_double), intent(inout), target :: x(:, :)
    type(cellfold_particle_array), intent(in), target, optional :: arrays(:)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call move(self, .false., points_of(x), arrays, box, stat, errmsg)
  end subroutine

  subroutine balance_points(self, points, box, weights, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    type(cellfold_points), intent(in) :: points
    type(cellfold_box), intent(in), optional :: box
    real(c_double), intent(in), target, contiguous, optional :: weights(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_weights), allocatable :: raw
    integer(c_int32_t) :: status
    logical :: fits
    fits = .true.
    if (present(weights)) then
      fits = size(weights, 1, c_int64_t) == points%count .or. points%count < 0
      ! The call is made all the same, and fails, so that the other ranks do not hang.
      raw = cellfold_weights(scalar=merge(CELLFOLD_F64, -1, fits), first=c_loc(weights))
    end if
    status = cellfold_domain_balance(self%handle, points, box, raw)
    if (.not. refused(fits, 'weights must have an entry for each particle', stat, errmsg)) &
      call finish(self, status, points, stat, errmsg)
  end subroutine

  subroutine move(self, migrates, points, arrays, box, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    logical, intent(in) :: migrates
    type(cellfold_points), intent(in), target :: points
    type(cellfold_particle_array), intent(in), target, optional :: arrays(:)
    type(cellfold_box), intent(in), optional :: box
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_domain_array), allocatable :: raw(:)
    integer(c_int64_t) :: capacity
    integer(c_int32_t) :: status
    allocate (raw(0))
    capacity = max(points%count, 0_c_int64_t)
    if (present(arrays)) then
      raw = arrays%raw
      capacity = min(capacity, minval(arrays%capacity))
    end if
    if (migrates) then
      status = cellfold_domain_migrate(self%handle, points, raw, size(raw, 1, c_size_t), capacity)
    else
      status = cellfold_domain_exchange(self%handle, points, box, raw, size(raw, 1, c_size_t), capacity)
    end if
    call finish(self, status, points, stat, errmsg)
  end subroutine

  subroutine finish(self, status, points, stat, errmsg)
    class(cellfold_domain), intent(inout) :: self
    integer(c_int32_t), intent(in) :: status
    type(cellfold_points), intent(in) :: points
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cellfold_domain_view) :: view
    call report_counted(status, 'x', merge(0_c_int64_t, points%count, status == CELLFOLD_OK), stat, errmsg)
    if (cellfold_domain_get_view(self%handle, view) /= CELLFOLD_OK) return
    if (checked(view%capacity) < 0) call report_counted(status, 'the capacity', checked(view%capacity), stat, errmsg)
    self%owned_count = int(view%owned_count)
    self%halo_count = int(view%halo_count)
    self%capacity = int(view%capacity)
  end subroutine

  type(cellfold_particle_array) function array_of_i32(array) result(named)
    integer(c_int32_t), pointer, intent(in) :: array(..)
    named = array_at(c_loc(array), 4, shape(array, c_int64_t), is_contiguous(array))
  end function

  type(cellfold_particle_array) function array_of_i64(array) result(named)
    integer(c_int64_t), pointer, intent(in) :: array(..)
    named = array_at(c_loc(array), 8, shape(array, c_int64_t), is_contiguous(array))
  end function

  type(cellfold_particle_array) function array_of_f32(array) result(named)
    real(c_float), pointer, intent(in) :: array(..)
    named = array_at(c_loc(array), 4, shape(array, c_int64_t), is_contiguous(array))
  end function

  type(cellfold_particle_array) function array_of_f64(array) result(named)
    real(c_double), pointer, intent(in) :: array(..)
    named = array_at(c_loc(array), 8, shape(array, c_int64_t), is_contiguous(array))
  end function

  type(cellfold_particle_array) function array_at(first, bytes, extents, is_packed) result(named)
    type(c_ptr), value :: first
    integer, intent(in) :: bytes
    integer(c_int64_t), intent(in) :: extents(:)
    logical, intent(in) :: is_packed
    if (refused(size(extents) > 0 .and. is_packed, 'array must be a contiguous array')) return
    named%raw = cellfold_domain_array(element_bytes=int(bytes*product(extents(:size(extents) - 1)), c_int32_t), first=first)
    named%capacity = extents(size(extents))
  end function
end module
