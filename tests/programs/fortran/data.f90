! SPDX-License-Identifier: Apache-2.0
! Arrays that travel with a descriptor, derived types, mappers and module variables. Each side
! keeps its own address in a descriptor, and nothing stays mapped.
!
! FLAGS: -fopenmp-version=52
include 'check.inc'

module model
  implicit none

  type field
    real, allocatable :: values(:)
  end type

  type config
    integer :: tag
    type(field) :: inner
  end type

  type tag_last
    type(field) :: inner
    integer :: tag
  end type

  type buffer
    integer :: length
    integer, pointer :: cells(:)
  end type
  !$omp declare mapper(whole: buffer :: b) map(b%length, b%cells)

  integer :: counter = 5
  real, allocatable :: table(:)
  integer :: linked(3)
  !$omp declare target(counter, table)
  !$omp declare target link(linked)

contains

  integer function counter_next()
    !$omp declare target
    counter = counter + 1
    counter_next = counter
  end function
end module

program data
  use checks
  use model
  use omp_lib
  implicit none

  call require_device()
  call run(allocatable_round_trip)
  call run(pointer_follows_its_target)
  call run(sections_and_dummies)
  call run(nested_allocatable)
  call run(nested_allocatable_first)
  call run(array_of_types)
  call run(declared_mapper)
  call run(module_variables)
  call run(device_address)

contains

  subroutine run(scenario)
    interface
      subroutine scenario()
      end subroutine
    end interface

    call scenario()
    call check_nothing_mapped()
  end subroutine

  subroutine allocatable_round_trip()
    integer, allocatable :: a(:, :), absent(:)
    integer :: round, low
    logical :: is_allocated

    do round = 1, 3
      allocate (a(-round:round, 2), source=round)
      !$omp target enter data map(to: a)
      !$omp target map(from: low)
      low = lbound(a, 1)
      a(low, 2) = 0
      !$omp end target
      call check(low == -round .and. all(a == round), 'the device has the bounds and a copy')
      !$omp target update from(a)
      call check(count(a == 0) == 1, 'an update brings the values back')
      a(0, 1) = -1
      !$omp target update to(a)
      !$omp target
      a(0, 1) = a(0, 1) * 7
      !$omp end target
      !$omp target exit data map(from: a)
      call check(a(0, 1) == -7, 'the exit brings the values back')
      deallocate (a)
    end do
    !$omp target map(absent) map(from: is_allocated)
    is_allocated = allocated(absent)
    !$omp end target
    call check(.not. is_allocated, 'an unallocated array stays so')
  end subroutine

  subroutine pointer_follows_its_target()
    integer, target :: first(4), second(6)
    integer, pointer :: p(:)

    first = 1
    second = 2
    !$omp target data map(tofrom: first, second)
    p => first
    !$omp target
    p(size(p)) = 10
    !$omp end target
    p => second
    !$omp target
    p(size(p)) = 20
    !$omp end target
    call check(first(4) == 1 .and. associated(p, second), 'the host is untouched')
    !$omp end target data
    call check(sum(first) == 13 .and. sum(second) == 30, 'each target was written')
  end subroutine

  subroutine double(x)
    real, intent(inout) :: x(:)
    integer :: i

    !$omp target teams distribute parallel do
    do i = 1, size(x)
      x(i) = 2 * x(i)
    end do
  end subroutine

  subroutine sections_and_dummies()
    real, allocatable :: a(:)

    allocate (a(10), source=1.0)
    !$omp target map(tofrom: a(3:6))
    a(4) = 4
    !$omp end target
    !$omp target data map(tofrom: a)
    call double(a)
    call double(a(6:))
    call check(a(10) == 1, 'dummies find the mapped array')
    !$omp end target data
    call check(all(a == [2, 2, 2, 8, 2, 4, 4, 4, 4, 4]), 'sections and dummies')
  end subroutine

  ! flang hands the type's default mapper only a part of the struct here.
  subroutine nested_allocatable()
    type(config) :: c

    c%tag = 5
    allocate (c%inner%values(3), source=1.0)
    !$omp target enter data map(to: c, c%inner%values)
    !$omp target
    c%inner%values(2) = 37.0 + c%tag
    !$omp end target
    call check(c%inner%values(2) == 1, 'the component has a copy')
    !$omp target update from(c%inner%values)
    call check(c%inner%values(2) == 42, 'a nested component')
    !$omp target exit data map(release: c, c%inner%values)
  end subroutine

  subroutine nested_allocatable_first()
    type(tag_last) :: c

    c%tag = 5
    allocate (c%inner%values(3), source=1.0)
    !$omp target data map(tofrom: c, c%inner%values)
    !$omp target
    c%inner%values(2) = 37.0 + c%tag
    c%tag = 6
    !$omp end target
    !$omp end target data
    call check(c%inner%values(2) == 42 .and. c%tag == 6, 'a nested component that comes first')
  end subroutine

  subroutine array_of_types()
    type(field) :: fields(3)
    integer :: i

    do i = 1, 3
      allocate (fields(i)%values(i), source=1.0)
    end do
    !$omp target map(tofrom: fields(2)%values)
    fields(2)%values(2) = 5
    !$omp end target
    call check(sum(fields(2)%values) == 6, 'a component of one element')
  end subroutine

  subroutine declared_mapper()
    type(buffer) :: b
    integer, target :: cells(4)

    cells = 0
    b%length = 4
    b%cells => cells
    !$omp target map(mapper(whole), tofrom: b)
    b%cells(b%length) = 9
    b%length = 3
    !$omp end target
    call check(cells(4) == 9 .and. b%length == 3, 'a mapper copies both components')
    call check(associated(b%cells, cells), 'the host keeps its own pointer')
  end subroutine

  subroutine module_variables()
    integer :: seen

    !$omp target map(from: seen)
    seen = counter_next()
    !$omp end target
    call check(seen == 6 .and. counter == 5, 'the device has its own counter')
    !$omp target update from(counter)
    call check(counter == 6, 'an update of a module variable')

    linked = 1
    allocate (table(3), source=2.0)
    !$omp target map(tofrom: linked) map(always, tofrom: table)
    linked(2) = int(table(3))
    table(1) = 8
    !$omp end target
    call check(linked(2) == 2 .and. table(1) == 8, 'a linked and an allocatable module variable')
  end subroutine

  subroutine device_address()
    use iso_c_binding
    integer, allocatable, target :: a(:)
    type(c_ptr) :: inside, mapped

    allocate (a(4), source=1)
    !$omp target data map(to: a)
    mapped = omp_get_mapped_ptr(c_loc(a), omp_get_default_device())
    !$omp target data use_device_addr(a)
    inside = c_loc(a)
    !$omp end target data
    !$omp end target data
    call check(c_associated(inside, mapped), 'use_device_addr gives the copy')
    call check(.not. c_associated(inside, c_loc(a)), 'the copy is separate')
  end subroutine
end program
