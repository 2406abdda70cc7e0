#:include 'macros.fpp'

!> Quadrature-based moment methods (Bryngelson et al. 2023): within a bin, radius and wall speed have a distribution, of
!> which six moments are carried. CHyQMOM (Fox, Laurent and Vie 2018) finds four equally likely bubbles with those
!> moments, and every mean is taken over these nodes. `w` holds all `num_vars` primitive variables here: without the
!> polytropic law each node has a pressure and a vapour mass of its own, past the carried variables.
module qbmm
    use switches
    use bubble_dynamics
    use bubble_mixture
    implicit none

    integer, parameter :: m00 = 1, m10 = 2, m01 = 3, m20 = 4, m11 = 5, m02 = 6
    integer, parameter :: num_nodes = 4
    real(wp), parameter :: node_weight = 1.0_wp/num_nodes

contains

    pure function node_pressure_slot(bin, node)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: bin, node
        integer :: node_pressure_slot

        node_pressure_slot = num_carried + (bin - 1)*num_nodes + node
    end function node_pressure_slot

    pure function node_vapour_slot(bin, node)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: bin, node
        integer :: node_vapour_slot

        node_vapour_slot = node_pressure_slot(bin, node) + num_bins*num_nodes
    end function node_vapour_slot

    !> -1 for the two nodes below the mean radius, else 1.
    pure function side_of(node)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: node
        real(wp) :: side_of

        side_of = merge(-1.0_wp, 1.0_wp, node <= 2)
    end function side_of

    !> CHyQMOM: two radii one deviation from the mean, and for each, two speeds around the mean speed at that radius.
    pure subroutine invert_moments(w, bin, r, rdot, deviation)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: w(num_vars)
        integer, intent(in) :: bin
        real(wp), intent(out) :: r(num_nodes), rdot(num_nodes), deviation
        real(wp) :: explained, unexplained
        integer :: base, node

        base = bin_base(bin)
        deviation = sqrt(max(w(base + m20) - w(base + m10)**2, floor_value))
        explained = (w(base + m11) - w(base + m10)*w(base + m01))/deviation
        unexplained = sqrt(max(w(base + m02) - w(base + m01)**2 - explained**2, floor_value))
        do node = 1, num_nodes
            r(node) = w(base + m10) + side_of(node)*deviation
            rdot(node) = w(base + m01) + (side_of(node)*explained + merge(-unexplained, unexplained, mod(node, 2) == 1))
        end do
    end subroutine invert_moments

    pure subroutine node_interior(w, constants, bin, node, r, rdot, inside, inside_rate, vapour_rate)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: w(num_vars), r, rdot
        real(wp), intent(in), contiguous :: constants(:, :)
        integer, intent(in) :: bin, node
        real(wp), intent(out) :: inside, inside_rate, vapour_rate

        if (polytropic) then
            call polytropic_interior(constants, bin, r, rdot, inside, inside_rate)
            vapour_rate = 0.0_wp
        else
            inside = w(node_pressure_slot(bin, node))
            call interior_rates(constants, bin, r, rdot, inside, w(node_vapour_slot(bin, node)), inside_rate, vapour_rate)
        end if
    end subroutine node_interior

    pure subroutine quadrature_averages(w, constants, averages)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: w(num_vars)
        real(wp), intent(in), contiguous :: constants(:, :)
        real(wp), intent(out) :: averages(num_averages)
        real(wp) :: r(num_nodes), rdot(num_nodes), deviation, inside, inside_rate, vapour_rate
        integer :: bin, node

        averages = 0.0_wp
        if (w(last_fraction) <= least_void) return
        do bin = 1, num_bins
            call invert_moments(w, bin, r, rdot, deviation)
            do node = 1, num_nodes
                call node_interior(w, constants, bin, node, r(node), rdot(node), inside, inside_rate, vapour_rate)
                call add_to_averages(constants, bin, node_weight*constants(bin_weight, bin), r(node), rdot(node), inside, averages)
            end do
        end do
    end subroutine quadrature_averages

    !> A node is no material bubble: its radius follows the moments, which transport changes as well. Its gas is
    !> compressed at that rate, in place of its own wall speed. `rate` already holds the moments' whole rates.
    pure subroutine compress_nodes(w, constants, bin, r, rdot, deviation, rate)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: w(num_vars), r(num_nodes), rdot(num_nodes), deviation
        real(wp), intent(in), contiguous :: constants(:, :)
        integer, intent(in) :: bin
        real(wp), intent(inout) :: rate(num_vars)
        real(wp) :: mean_rate, square_rate, node_speed
        integer :: base, node, slot

        base = bin_base(bin)
        mean_rate = (rate(base + m10) - w(base + m10)*rate(base + m00))/w(count_slot)
        square_rate = (rate(base + m20) - w(base + m20)*rate(base + m00))/w(count_slot)
        do node = 1, num_nodes
            slot = node_pressure_slot(bin, node)
            node_speed = mean_rate + side_of(node)*(0.5_wp*square_rate - w(base + m10)*mean_rate)/deviation
            rate(slot) = rate(slot) + 3.0_wp*constants(gas_exponent, bin)*w(slot)*(rdot(node) - node_speed)/r(node)
        end do
    end subroutine compress_nodes

    !> Adds n times the means of d(r**a * rdot**b)/dt to `rate`, which arrives holding what transport does.
    pure subroutine on_sources(w, constants, rate)
        $:GPU_ROUTINE(parallelism='[seq]')
        real(wp), intent(in) :: w(num_vars)
        real(wp), intent(in), contiguous :: constants(:, :)
        real(wp), intent(inout) :: rate(num_vars)
        real(wp) :: r(num_nodes), rdot(num_nodes), deviation, inside, inside_rate, vapour_rate, rddot, n
        integer :: bin, base, node

        if (w(last_fraction) <= least_void) return
        n = node_weight*w(count_slot)
        do bin = 1, num_bins
            base = bin_base(bin)
            call invert_moments(w, bin, r, rdot, deviation)
            do node = 1, num_nodes
                call node_interior(w, constants, bin, node, r(node), rdot(node), inside, inside_rate, vapour_rate)
                rddot = wall_acceleration(constants, bin, r(node), rdot(node), inside, inside_rate, &
                                          w(pressure), w(1), w(last_fraction))
                rate(base + m10) = rate(base + m10) + n*rdot(node)
                rate(base + m01) = rate(base + m01) + n*rddot
                rate(base + m20) = rate(base + m20) + n*2.0_wp*r(node)*rdot(node)
                rate(base + m11) = rate(base + m11) + n*(rdot(node)**2 + r(node)*rddot)
                rate(base + m02) = rate(base + m02) + n*2.0_wp*rdot(node)*rddot
                rate(last_fraction) = rate(last_fraction) + 4.0_wp*pi*n*constants(bin_weight, bin)*r(node)**2*rdot(node)
                if (.not. polytropic) then
                    rate(node_pressure_slot(bin, node)) = inside_rate
                    rate(node_vapour_slot(bin, node)) = vapour_rate
                end if
            end do
            if (.not. polytropic) call compress_nodes(w, constants, bin, r, rdot, deviation, rate)
        end do
    end subroutine on_sources

    !> Leaves each cell's averages in `prim`, for the fluxes.
    subroutine store_averages(prim, constants, nx, ny, nz)
        real(wp), intent(inout), contiguous :: prim(i0:, j0:, k0:, :)
        real(wp), intent(in), contiguous :: constants(:, :)
        integer, intent(in) :: nx, ny, nz
        real(wp) :: w(num_vars), averages(num_averages)
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[w, averages, v]')
        do k = 1, nz
            do j = 1, ny
                do i = 1, nx
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_vars
                        w(v) = prim(i, j, k, v)
                    end do
                    call quadrature_averages(w, constants, averages)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_averages
                        prim(i, j, k, averages_base + v) = averages(v)
                    end do
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine store_averages

    subroutine add_moment_sources(rhs, prim, constants)
        real(wp), intent(inout), contiguous :: rhs(:, :, :, :)
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :)
        real(wp) :: w(num_vars), rate(num_vars)
        integer :: i, j, k, v

        $:GPU_PARALLEL_LOOP(collapse=3, private='[w, rate, v]')
        do k = 1, size(rhs, 3)
            do j = 1, size(rhs, 2)
                do i = 1, size(rhs, 1)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = 1, num_vars
                        w(v) = prim(i, j, k, v)
                        rate(v) = 0.0_wp
                        if (v >= last_fraction .and. v <= num_carried) rate(v) = rhs(i, j, k, v)
                    end do
                    call on_sources(w, constants, rate)
                    $:GPU_LOOP(parallelism='[seq]')
                    do v = last_fraction, num_vars
                        rhs(i, j, k, v) = rate(v)
                    end do
                end do
            end do
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine add_moment_sources
end module qbmm
